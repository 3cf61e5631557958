#!/bin/sh
# boot.sh FOLDER CGROUP: in a mount namespace of its own, builds a scratch root under FOLDER and
# boots systemd there, in fresh namespaces of every kind. The host's /usr is under an overlay.
# It prints a line when its user namespace needs its maps, and waits for one.
set -eu
root=$1/root

if [ "$2" = inside ]; then
    mount --rbind "$root" "$root"
    mount -t proc none "$root/proc"
    mount -t sysfs -o ro none "$root/sys"
    mount -t cgroup2 none "$root/sys/fs/cgroup"
    cd "$root"
    pivot_root . mnt
    umount -l /mnt
    exec env -i container=other /lib/systemd/systemd --unit=multi-user.target
fi

echo $$ >"$2/cgroup.procs"
mount -t tmpfs -o mode=755 none "$1"
cd "$1"
mkdir root upper work
cd root
mkdir -p usr etc dev proc sys run tmp mnt root home var/tmp var/log var/cache var/lib/dpkg
chmod 1777 tmp var/tmp
mount -t tmpfs -o mode=755 none dev
mount -t overlay -o "lowerdir=/usr,upperdir=$1/upper,workdir=$1/work" none usr
for link in /bin /sbin /lib /lib64; do
    [ ! -L $link ] || cp -P $link .
done
for device in null zero full random urandom; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
cp -a /etc/ld.so.* /etc/OpenCL /etc/alternatives /etc/os-release etc
mkdir var/lib/dpkg/info var/lib/dpkg/updates
cp /var/lib/dpkg/status /var/lib/dpkg/info/format var/lib/dpkg
mv var/lib/dpkg/format var/lib/dpkg/info
printf 'root:x:0:0::/root:/bin/sh\nalice:x:61001:61001::/home/alice:/bin/sh\n' >etc/passwd
printf 'root:x:0:\nalice:x:61001:\n' >etc/group
install -d -o 61001 -g 61001 home/alice
systemd-machine-id-setup --root="$root" 2>/dev/null

# Nothing starts but the journal, and nothing keeps a package from starting its service.
rm -rf usr/lib/systemd/system/*.wants usr/lib/systemd/user/*.wants usr/lib/systemd/*-generators \
    usr/sbin/policy-rc.d
mkdir usr/lib/systemd/system/sysinit.target.wants
ln -s ../systemd-journald.service usr/lib/systemd/system/sysinit.target.wants
ln -sf /dev/null usr/lib/systemd/system/systemd-journald-audit.socket

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --user sh -c 'echo; read -r _; exec "$@"' sh \
    unshare --mount --pid --net --ipc --uts --cgroup --fork --kill-child sh "$0" "$1" inside
