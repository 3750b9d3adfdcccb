"""The small CMake project around onnx. The tool builds it, and gives it to ONNX to reproduce a bug."""

from orchestrator.preflight.rules import BuildRule
from orchestrator.shell import command_line
from orchestrator.values import Value

TARGET = "whole"

# A program, unlike a library, may have no undefined symbol on any system. Release without its
# optimisation compiles fastest, and with MSVC fits the runtime of a packaged protobuf. Its flags
# follow the user's, which could drop unused code. A library is linked whole by its file, since
# CMake repeats targets that need each other. onnx_proto gets a program of its own, since onnx may hold its
# objects too.
_PROJECT = """\
cmake_minimum_required(VERSION 3.24)
project(preflight CXX)
if(MSVC)
  set(CMAKE_CXX_FLAGS_RELEASE "/DNDEBUG /Od /bigobj")
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-DNDEBUG -O0 -fno-lto")
endif()
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  add_link_options(LINKER:--no-undefined,--no-gc-sections,--allow-shlib-undefined)
endif()
file(STRINGS onnx/CMakeLists.txt uses_protobuf REGEX "protobuf::|Protobuf")
if(uses_protobuf)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf QUIET)
    if(Protobuf_FOUND) # also for a patch that asks for it with CONFIG
      file(TOUCH "${{CMAKE_FIND_PACKAGE_REDIRECTS_DIR}}/protobuf-config.cmake")
    endif()
  endif()
endif()
add_subdirectory(onnx EXCLUDE_FROM_ALL)
{definitions}file(WRITE "${{CMAKE_BINARY_DIR}}/main.cc" "int main() {{}}")
add_executable(whole "${{CMAKE_BINARY_DIR}}/main.cc")
set(pending onnx)
set(seen onnx_proto)
while(pending)
  list(POP_FRONT pending name)
  if(TARGET ${{name}} AND NOT name IN_LIST seen)
    list(APPEND seen ${{name}})
    get_target_property(type ${{name}} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      target_link_libraries(whole "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:${{name}}>>")
    endif()
    get_target_property(linked ${{name}} INTERFACE_LINK_LIBRARIES)
    string(REGEX MATCHALL "[A-Za-z0-9_-]+" linked "${{linked}}")
    list(APPEND pending ${{linked}})
  endif()
endwhile()
target_link_libraries(whole onnx)
if(TARGET onnx_proto)
  add_executable(whole_proto "${{CMAKE_BINARY_DIR}}/main.cc")
  target_link_libraries(whole_proto "$<LINK_LIBRARY:WHOLE_ARCHIVE,onnx_proto>")
  target_link_libraries(whole onnx_proto)
  add_dependencies(whole whole_proto)
endif()
"""


class Recipe(Value):
    options: tuple[str, ...] = ()
    """Each as `NAME=VALUE`."""
    definitions: tuple[str, ...] = ()

    @classmethod
    def of(cls, rule: BuildRule) -> "Recipe":
        options = (f"{name}={_as_cmake(value)}" for name, value in sorted(rule.options.items()))
        return cls(options=tuple(options), definitions=rule.definitions)

    @property
    def project(self) -> str:
        """The text of its CMakeLists.txt. onnx is in the folder `onnx` beside it."""
        definitions = f"target_compile_definitions(onnx PUBLIC {' '.join(self.definitions)})\n"
        return _PROJECT.format(definitions=definitions if self.definitions else "")

    @property
    def configure_arguments(self) -> list[str]:
        return [
            "-S",
            ".",
            "-B",
            "b",
            "-DCMAKE_BUILD_TYPE=Release",
            *(f"-D{option}" for option in self.options),
        ]

    @property
    def build_arguments(self) -> list[str]:
        return ["--build", "b", "--config", "Release", "--target", TARGET]

    def commands(self, url: str, commit: str) -> list[str]:
        """For a folder that holds only `project`."""
        return [
            command_line("git", "init", "onnx"),
            command_line("git", "-C", "onnx", "fetch", "--depth=1", url, commit),
            command_line("git", "-C", "onnx", "checkout", commit),
            command_line("cmake", *self.configure_arguments),
            command_line("cmake", *self.build_arguments),
        ]


def _as_cmake(value: bool | int | str) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value)
