"""The compiler of each profile's GPU."""

from bench.compilers.mesa import Panvk, Radv, Turnip, V3dv
from bench.compilers.opencl import Ocloc, Ptxas
from bench.compilers.toolchain import Toolchain

TOOLCHAINS: dict[str, Toolchain] = {
    "navi21": Radv("navi21"),
    "navi31": Radv("navi31"),
    "mali-g610": Panvk("a867"),
    "adreno-740": Turnip("740"),
    "v3d": V3dv(),
    "intel-xe": Ocloc("tgllp"),
    "intel-arc": Ocloc("dg2"),
    "rtx3060": Ptxas("sm_86"),
    "h100": Ptxas("sm_90"),
}
