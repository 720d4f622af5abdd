"""The PTX in the wheel loads on the oldest and the newest machines, and is what the tests of "cuda" run."""

import re

import pytest

import fake_driver
from support import ptxas

PTX = fake_driver.shipped_ptx()
# A kernel's parameter, and then its body.
KERNEL = re.compile(r"\.entry (\w+)\(\s*\.param [^[]*\[(\d+)\].*?^\{$(.*?)^\}$", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("arch", ["sm_70", "sm_90"])
def test_the_compiler_of_driver_525_assembles_it(arch):
    assert ptxas.assemble(PTX, "oldest", arch).count("Compiling entry") == len(KERNEL.findall(PTX)) > 0


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_the_current_compiler_assembles_it_without_spills(arch):
    report = ptxas.assemble(PTX, "current", arch)
    frames = re.findall(r"for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill", report)
    assert sorted(frames) == sorted((name, "0", "0", "0") for name, _, _ in KERNEL.findall(PTX))


def test_a_kernel_that_takes_other_arguments_than_the_host_gives_is_refused(stand_in, python, tmp_path):
    """The driver would copy as many bytes as the PTX declares, whatever the host's struct holds."""
    emptied = KERNEL.sub(lambda kernel: kernel[0].replace(kernel[3], "\nret;\n"), PTX)
    (tmp_path / "kernels.ptx").write_text(re.sub(r"(edgepack_KeyRange_param_0)\[\d+\]", r"\1[8]", emptied))
    program = """
        import pathlib
        from edgepack.backend import _cuda
        _cuda.files = lambda package: pathlib.Path()
        try:
            ep.GraphTable.from_edges([1], [2]).keys()
        except ep.DeviceError as error:
            print(error)
    """
    assert python(program) == "kernels.ptx has no KeyRange that fits this build. Reinstall edgepack."


@pytest.mark.skipif(bool(fake_driver.SANITIZERS), reason="the stand-in runs no PTX under a sanitizer")
def test_one_changed_instruction_fails_the_suite(stand_in, python, tmp_path):
    program = f"""
        import pathlib, pytest
        from edgepack.backend import _cuda
        _cuda.files = lambda package: pathlib.Path()
        test = "{fake_driver.ROOT}/tests/sampling/test_walks.py::test_steps_are_edges_and_rows_repeat_their_last_node"
        print(pytest.main(["-p", "no:cacheprovider", "--tb=no", test + "[{{}}]"]).name)
    """

    def outcome(change):
        # The other kernels are emptied, which makes the module quick to compile.
        def edit(kernel):
            return kernel[0].replace(
                kernel[3], change(kernel[3]) if kernel[1] == "edgepack_UniformWalk" else "\nret;\n"
            )

        (tmp_path / "kernels.ptx").write_text(KERNEL.sub(edit, PTX))
        return python(program).splitlines()[-1]

    assert outcome(lambda body: body) == "OK"
    assert outcome(lambda body: body.replace("xor.b64", "or.b64", 1)) == "TESTS_FAILED"
