"""A real Slurm on a BareHost, with one node that has two make-believe GPUs."""

from harness import run, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={name}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation=/tmp/slurm
SlurmdSpoolDir=/tmp/slurm
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={name} NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:2 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(host):
    folder = host.folder / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(name=host.name))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    run(*host.inside("mount", "--bind", folder, "/etc/slurm"))
    run(*host.inside("mkdir", "/tmp/slurm"))
    # Slurm resolves no name on a host whose only address is 127.0.0.1.
    run(*host.inside("ip", "address", "add", "127.0.0.2/8", "dev", "lo"))
    for program in ("slurmctld", "slurmd"):
        host.start(*host.inside(f"/usr/sbin/{program}", "-D"))
    ask = host.inside("sinfo", "--noheader", "--format=%t")
    wait_until(lambda: run(*ask, expect=None).stdout.strip() == "idle", "Slurm's node")


def allocations(host):
    """The state of each job, oldest first."""
    return run(*host.inside("squeue", "--noheader", "--sort=i", "--format=%T")).stdout.split()
