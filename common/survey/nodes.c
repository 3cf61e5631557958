/* Opens a GPU's device nodes, and explains why one is missing or forbidden. */
#include "nodes.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_service(const struct judge *judge) {
    return judge->survey->of_daemon && getenv("INVOCATION_ID"); /* systemd sets this */
}

static void explain_missing_node(struct judge *judge, const char *node) {
    struct verdicts *verdicts = judge->verdicts;
    verdicts_add(verdicts, "device nodes", judge->bad,
                 "the GPU's kernel driver is loaded, but %s cannot see %s", judge->who, node);
    const char *hidden = is_service(judge)
                             ? "if the node exists, the unit hides it: set PrivateDevices=no "
                               "with `systemctl edit clserved`"
                             : "a container must be given the device (docker: --gpus all, or "
                               "--device /dev/dri)";
    const char *missing = "reboot so that the node is made";
    if (strstr(node, "nvidia"))
        missing =
            "it is made on demand, which a worker cannot do: run `nvidia-modprobe -c 255 -c 0` "
            "and `nvidia-modprobe -u -c 0`";
    verdicts_advise(verdicts, "%s; otherwise %s", hidden, missing);
}

static void explain_forbidden_node(struct judge *judge, const char *node) {
    struct stat file = {0};
    stat(node, &file);
    const struct group *group = getgrgid(file.st_gid);
    const struct passwd *account = getpwuid(geteuid());
    char group_name[64], user_name[64];
    snprintf(group_name, sizeof group_name, "%u", (unsigned)file.st_gid);
    snprintf(user_name, sizeof user_name, "%u", (unsigned)geteuid());
    const char *owners = group ? group->gr_name : group_name,
               *user = account ? account->pw_name : user_name;
    verdicts_add(judge->verdicts, "device nodes", judge->bad,
                 "%s (user %s) has no permission to open %s, which has mode %04o and group %s",
                 judge->who, user, node, (unsigned)file.st_mode & 0777, owners);
    if ((file.st_mode & 060) != 060 || !file.st_gid)
        verdicts_advise(judge->verdicts,
                        "give the node mode 0660 and a group such as render with a udev rule, and "
                        "put the user in that group");
    else if (is_service(judge))
        verdicts_advise(judge->verdicts,
                        "set SupplementaryGroups=%s with `systemctl edit clserved`", owners);
    else
        verdicts_advise(judge->verdicts, "run `sudo usermod -aG %s %s` and log in again", owners,
                        user);
}

/* Whether it opens. */
static bool judge_node(struct judge *judge, const char *node) {
    int fd = open(node, O_RDWR | O_CLOEXEC | O_NONBLOCK), problem = errno;
    if (fd >= 0) {
        close(fd);
    } else if (problem == ENOENT) {
        explain_missing_node(judge, node);
    } else if (problem == EACCES) {
        explain_forbidden_node(judge, node);
    } else {
        verdicts_add(judge->verdicts, "device nodes", judge->bad, "%s cannot open %s: %s",
                     judge->who, node, strerror(problem));
        verdicts_advise(judge->verdicts,
                        problem == EPERM
                            ? "a device policy forbids %s: allow it with DeviceAllow= in the unit, "
                              "or give it to the container"
                            : "the kernel driver refuses %s; `dmesg` will say why",
                        node);
    }
    return fd >= 0;
}

/* The node in /dev that goes with the first path to match. */
static bool judge_first_node(struct judge *judge, const char *pattern, const char *folder,
                             const char *usual) {
    char node[PATH_MAX];
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    snprintf(node, sizeof node, "%s/%s", folder,
             found.gl_pathc ? strrchr(found.gl_pathv[0], '/') + 1 : usual);
    globfree(&found);
    return judge_node(judge, node);
}

bool nodes_judge(struct judge *judge, const struct gpu *gpu) {
    char path[PATH_MAX], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s/driver", gpu->folder);
    const char *module =
        readlink(path, target, sizeof target - 1) > 0 ? basename(target) : "no kernel driver";
    if (*gpu->folder && (!*target || !strcmp(module, "vfio-pci") || !strcmp(module, "nouveau"))) {
        verdicts_add(judge->verdicts, "device nodes", judge->bad, "the %s GPU at %s is run by %s",
                     gpu->maker->name, basename(gpu->folder), module);
        verdicts_advise(judge->verdicts,
                        "install %s's kernel driver and reboot; `dmesg` says why one fails to load",
                        gpu->maker->name);
        return false;
    }
    if (gpu_is_nvidia(gpu))
        return judge_node(judge, "/dev/nvidiactl") &&
               judge_first_node(judge, "/dev/nvidia[0-9]*", "/dev", "nvidia0") &&
               judge_node(judge, "/dev/nvidia-uvm");
    snprintf(path, sizeof path, "%s/drm/renderD*", gpu->folder);
    if (!judge_first_node(judge, path, "/dev/dri", "renderD128"))
        return false;
    bool uses_kfd = !strcmp(module, "amdgpu") && !access("/dev/kfd", F_OK);
    return !uses_kfd || judge_node(judge, "/dev/kfd");
}
