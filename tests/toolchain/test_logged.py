import shutil

import pytest

from atomics.errors import UserError
from atomics.toolchain.logged import run_logged

LINKS_WHAT_IS_MISSING = """
cmake_minimum_required(VERSION 3.16)
project(app CXX)
add_library(Kokkos::CUDA INTERFACE IMPORTED)
set_target_properties(Kokkos::CUDA PROPERTIES INTERFACE_LINK_LIBRARIES CUDA::cuda_driver)
add_executable(app app.cpp)
target_link_libraries(app Kokkos::CUDA)
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_a_name_that_cmake_sets_on_a_line_of_its_own_is_in_the_error(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(LINKS_WHAT_IS_MISSING)
    (tmp_path / "app.cpp").touch()
    with pytest.raises(UserError, match="contains: CUDA::cuda_driver but the target was not found; load it;"):
        run_logged(["cmake", "-Bbuild"], tmp_path / "log", what="finding it", remedy="load it", cwd=tmp_path)
