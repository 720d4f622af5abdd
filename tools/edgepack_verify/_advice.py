"""Every kind of finding, with its likely cause and its remedy."""

from typing import NamedTuple


class Advice(NamedTuple):
    cause: str
    remedy: str
    markers: tuple[str, ...] = ()  # Words by which an error's message is recognised as this finding.


# Findings that mean that there is no GPU to check.
ABSENT = {"no-driver", "stub-driver", "no-gpu"}

# A sound machine whose GPUs edgepack does not support. There "auto" is the CPU, so --allow-cpu accepts it.
UNSUPPORTED = {"old-driver", "unsupported-gpu"}
# Features that a sound machine may lack, and that only some programs use.
OPTIONAL = {"no-host-pages", "no-sharing"}

ADVICE = {
    "import": Advice(
        "edgepack, NumPy or cuda-python is missing from this Python, or was built for another.",
        "Reinstall edgepack with this interpreter's pip, and run `pip check`.",
    ),
    "no-driver": Advice(
        "The NVIDIA driver is not installed, or the container was started without GPUs.",
        "Install driver 525 or later, or start the container with `--gpus all`. --allow-cpu accepts the CPU.",
        ("libcuda.so.1 was not found",),
    ),
    "stub-driver": Advice(
        "The CUDA toolkit's stub libcuda, which is only for linking, is found before the real driver.",
        "Take the `stubs` folder out of LD_LIBRARY_PATH, and check that a driver is installed.",
        ("toolkit's stub",),
    ),
    "no-gpu": Advice(
        "CUDA_VISIBLE_DEVICES hides every GPU, or the job was given none.",
        "Correct or unset the variable, or ask the scheduler for a GPU. --allow-cpu accepts the CPU.",
        ("no GPU is visible",),
    ),
    "driver-mismatch": Advice(
        "libcuda and the kernel module are of different releases, as after an upgrade with no reboot.",
        "Reboot. In a container, take any `compat` folder out of LD_LIBRARY_PATH.",
        ("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
    ),
    "not-ready": Advice(
        "The machine has NVSwitches, and Fabric Manager is not running.",
        "Start the nvidia-fabricmanager service, of the same release as the driver.",
        ("CUDA_ERROR_SYSTEM_NOT_READY",),
    ),
    "old-driver": Advice(
        "The driver is older than the compiler that made edgepack's kernels.",
        "Install driver 525 or later, or on Arm 545. --allow-cpu accepts the CPU.",
        ("the driver supports CUDA", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
    ),
    "no-jit": Advice(
        "The driver's PTX compiler is missing or turned off.",
        "Unset CUDA_DISABLE_PTX_JIT, and check that libnvidia-ptxjitcompiler.so.1 is installed beside libcuda.",
        ("CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "CUDA_ERROR_JIT_COMPILATION_DISABLED"),
    ),
    "jit-error": Advice(
        "The driver's compiler rejects edgepack's kernels, or they are damaged.",
        "Reinstall edgepack. If that does not help, report the --json output, which has the compiler's words.",
        ("CUDA_ERROR_INVALID_PTX",),
    ),
    "visible-devices": Advice(
        "An entry of CUDA_VISIBLE_DEVICES is repeated or names no GPU; the driver ignores all after a bad one.",
        "Compare the variable with `nvidia-smi -L`.",
        ("cuInit failed with CUDA_ERROR_INVALID_DEVICE",),
    ),
    "gpu-count": Advice(
        "A GPU is hidden by CUDA_VISIBLE_DEVICES or the scheduler, or has fallen off the bus.",
        "Compare `nvidia-smi -L` with what the job asked for, and look for Xid 79 in `dmesg`.",
    ),
    "unsupported-gpu": Advice(
        "The GPU is older than Volta, or is a virtual GPU without virtual memory management.",
        "Use another GPU, or turn on unified memory for the virtual one. --allow-cpu accepts the CPU.",
        ("does not support virtual memory", "has compute capability"),
    ),
    "no-host-pages": Advice(
        "The driver is older than 535, or a container or a virtual machine hides the host's NUMA nodes from it.",
        "Only spill='host' needs such pages. Upgrade the driver; in Docker, try `--cap-add SYS_NICE`.",
        ("cannot spill",),
    ),
    "no-sharing": Advice(
        "The driver gives no file descriptors for GPU memory, as may happen under WSL2.",
        "Only share() needs them. Load a table in each process; once_per_machine does so by itself.",
        ("gives no file descriptor",),
    ),
    "busy": Advice(
        "The GPU is in an exclusive or prohibited compute mode, so it takes no further process.",
        "See `nvidia-smi -q -d COMPUTE`. Wait for the other process, or have the mode set to DEFAULT.",
        ("CUDA_ERROR_DEVICE_UNAVAILABLE",),
    ),
    "out-of-memory": Advice(
        "Other processes have filled the device.",
        "Find them with `nvidia-smi`, or leave that GPU out with --devices.",
    ),
    "wrong-bytes": Advice(
        "Faulty memory or arithmetic, or a damaged installation. If every device is wrong, it is the installation.",
        "Do not train on it. See `nvidia-smi -q -d ECC` and run `dcgmi diag -r 3`, or reinstall edgepack.",
    ),
    "no-peer": Advice(
        "The GPUs have no NVLink or common PCIe root, or peer access is off, as on GeForce cards and under MIG.",
        "See `nvidia-smi topo -p2p r`. Tables still work on them with placement='replicate'.",
    ),
    "corrupt-link": Advice(
        "The driver grants peer access, but PCIe ACS or the IOMMU misroutes the traffic, or the link is faulty.",
        "Do not shard over this pair. On bare metal, turn off ACS and the IOMMU; see `nvidia-smi nvlink -e`.",
    ),
    "slow-link": Advice(
        "An NVLink is down, a PCIe link runs below its width, or another job is using the link.",
        "See `nvidia-smi topo -m` and `nvidia-smi nvlink -s`, and measure again on an idle machine.",
    ),
    "no-torch": Advice(
        "The check of ranks needs PyTorch, and --nccl needs one that was built with CUDA and NCCL.",
        "Install one into this Python, or leave that check out: edgepack itself does not need it.",
    ),
    "nccl": Advice(
        "NCCL's transport is broken or misconfigured; in a container, /dev/shm is often too small.",
        "Run a job with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1 and NCCL_SHM_DISABLE=1 in turn.",
    ),
    "absent-rank": Advice(
        "That rank's machine has not started, cannot reach MASTER_ADDR, or has failed an earlier check.",
        "Read that machine's own output. If it is only slow to start, raise --timeout.",
    ),
    "network": Advice(
        "A rank has died, a firewall blocks the ranks' ports, or gloo or NCCL has chosen the wrong interface.",
        "Name the interface in GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME, and run with NCCL_DEBUG=INFO.",
        ("lost contact with another",),
    ),
    "corrupt-network": Advice(
        "A network card, a switch or GPUDirect changes bytes on their way between those two ranks.",
        "Do not train across them. Try NCCL_NET_GDR_LEVEL=LOC and NCCL_IB_DISABLE=1 in turn, to find the path.",
    ),
    "hang": Advice(
        "A GPU or a link has stopped answering. Between GPUs, PCIe ACS or the IOMMU is the usual reason.",
        "Look for Xid errors in `dmesg`. If the machine is only busy, raise --timeout.",
    ),
    "crash": Advice(
        "A fault in the driver or the GPU, or a damaged installation. SIGKILL is usually the host's memory limit.",
        "Look for Xid errors and the OOM killer in `dmesg`, and reinstall edgepack if there are none.",
    ),
    "deadline": Advice(
        "The machine is slow or busy, the driver is slow to start, or earlier hangs used up the time.",
        "Raise --timeout. Persistence mode shortens the driver's start.",
    ),
    "unkillable": Advice(
        "A process is stuck inside the kernel driver.",
        "Drain the machine and reboot it.",
    ),
    "error": Advice(
        "The driver or edgepack refused a call, for the reason in the message.",
        "Run `nvidia-smi`, and look for Xid errors in `dmesg`. If both are clean, report the --json output.",
    ),
}


def recognise(message: str) -> str | None:
    return next((name for name, advice in ADVICE.items() if any(marker in message for marker in advice.markers)), None)
