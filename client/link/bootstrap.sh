#!/bin/sh
# What ssh:// runs on the host, to reach a relay there even if nothing is installed. The build drops
# the comments and joins the lines, so that any login shell can pass it to sh in single quotes. It
# therefore ends each command with a semicolon, and has no single quote, backslash or exclamation mark.
#
# The arguments are the archive's machine, release, SHA-256 and size, and then the relay's option:
# --start, --prefix=..., or none to use only a daemon that someone else runs.
machine=$1 release=$2 sum=$3 size=$4;
shift 4;
host=$(uname -n);
socket=/tmp/clserve-ssh-$(id -u)/$host.sock;
case $XDG_CACHE_HOME in /*) cache=$XDG_CACHE_HOME;; *) cache=$HOME/.cache;; esac;
releases=$cache/clserve/releases;
tree=$releases/$release;

give_up() { echo "cannot put clserve on $host: $*" >&2; exit 3; };
is_intact() { (cd "$1" && sha256sum -c SHA256SUMS) >/dev/null 2>&1; };
# The relay of release 0.1 does not serve.
has_clserve() { case $(clserve relay --help 2>/dev/null) in *--start*) ;; *) false;; esac; };
use_service() {
    case $XDG_STATE_HOME in /*) state=$XDG_STATE_HOME;; *) state=$HOME/.local/state;; esac;
    state=$state/clserve/hosts/$host;
    for stored in "$state"/jobs/* "$state"/sessions/[0-9]*; do
        [ -e "$stored" ] || continue;
        echo "clserve: $host now has a service, which lacks your earlier jobs and named sessions. They are in $state; to reach them, run clserved --state-dir with that folder there, or else delete it" >&2;
        break;
    done;
    exec clserve relay;
};

# A daemon that an earlier login started comes first, since it has this account's work.
case $1 in
    "") has_clserve && exec clserve relay;;
    --start) [ -S "$socket" ] || { has_clserve && clserve devices </dev/null >/dev/null 2>&1 && use_service; };;
esac;

found=$(uname -s)-$(uname -m);
[ "$found" = "Linux-$machine" ] || {
    has_clserve && exec clserve relay "$@";
    give_up "it is $found, and this clserve carries a daemon only for Linux-$machine; install clserve there";
};

# The files are checked before each start of a daemon.
[ -S "$socket" ] && "$tree/bin/clserve" --version >/dev/null 2>&1 && exec "$tree/bin/clserve" relay "$@";
is_intact "$tree" && exec "$tree/bin/clserve" relay "$@";

advice="set XDG_CACHE_HOME there to a folder that has room and may hold programs";
new=$({ umask 077; mkdir -p "$releases" && mktemp -d "$releases/.new-XXXXXX"; } 2>&1) || give_up "$new; $advice";
discard() { rm -rf "$new"; };
trap discard EXIT;
trap exit HUP INT PIPE TERM;
echo;
echo "clserve awaits its archive";
said=$({ head -c "$size" >"$new/archive"; } 2>&1) || give_up "cannot write to $releases: $said; $advice";
said=$(sha256sum 2>&1 <"$new/archive");
[ "${said%% *}" = "$sum" ] || give_up "the archive has not arrived with its checksum ($said); if that recurs, install the wheel again";
said=$({ mkdir "$new/tree" && tar -xzmof "$new/archive" -C "$new/tree"; } 2>&1) || give_up "cannot unpack it in $releases: $(echo "$said" | head -n 1); $advice";
said=$("$new/tree/bin/clserve" --version 2>&1) || give_up "it does not run there: $said; it needs glibc 2.28, and a folder that may hold programs, which XDG_CACHE_HOME can name";

# Another login may have finished meanwhile.
[ -e "$tree" ] && { is_intact "$tree" || mv -T "$tree" "$new/damaged"; };
said=$(mv -T "$new/tree" "$tree" 2>&1) || is_intact "$tree" || give_up "$said";
echo "clserve: put $("$tree/bin/clserved" --version) ($size bytes sent) in $tree on $host" >&2;
discard;

# A daemon renews the time of its release's SHA256SUMS every hour.
for other in "$releases"/*/SHA256SUMS "$releases"/.new-*/archive; do
    [ -z "$(find "$other" -mtime +30 2>/dev/null)" ] || rm -rf "${other%/*}";
done;
exec "$tree/bin/clserve" relay "$@"
