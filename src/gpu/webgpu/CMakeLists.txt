# The WebGPU back end needs only the stable webgpu.h to build. The caller brings an implementation,
# or the sampler's back end loads wgpu-native at run time.
set(TKS_WEBGPU AUTO CACHE STRING "Build the WebGPU back end: ON, OFF, or AUTO if webgpu.h is found")

if(TKS_WEBGPU)
  # PyPI's wgpu has the header and the library. Asking Python for its folder, rather than importing
  # it, also works in pip's isolated builds.
  find_package(Python QUIET COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('platlib'))"
    OUTPUT_VARIABLE packages OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(TO_CMAKE_PATH "${packages}" packages)
  file(GLOB in_checkout ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/wgpu/resources)
  set(hints ${packages}/wgpu/resources ${in_checkout})
  find_path(TKS_WEBGPU_INCLUDE_DIR webgpu.h HINTS ${hints} PATH_SUFFIXES webgpu)
  find_library(TKS_WGPU_LIBRARY NAMES wgpu_native-release wgpu_native NAMES_PER_DIR HINTS ${hints})
  if(EXISTS ${TKS_WEBGPU_INCLUDE_DIR}/webgpu.h)
    file(STRINGS ${TKS_WEBGPU_INCLUDE_DIR}/webgpu.h is_stable REGEX "define WGPU_LIMITS_INIT")
  endif()
endif()

if(NOT is_stable)
  set(TKS_HAS_WEBGPU OFF CACHE INTERNAL "")
  if(TKS_WEBGPU AND NOT TKS_WEBGPU STREQUAL AUTO)
    message(FATAL_ERROR "TKS_WEBGPU needs the stable webgpu.h. Run `pip install wgpu`.")
  endif()
  target_sources(toksieve_objects PRIVATE absent.c)
  # cmake/install.cmake installs this in place of the header, whose functions are missing.
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/absent/webgpu.h CONTENT
    "#error \"toksieve was built without WebGPU: pip install wgpu, then build it again\"\n")
  return()
endif()
set(TKS_HAS_WEBGPU ON CACHE INTERNAL "")

# The library embeds the shaders, and source.c makes one module of them.
file(GLOB shaders CONFIGURE_DEPENDS shaders/*.wgsl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shaders})
set(module "")
foreach(shader ${shaders})
  file(READ ${shader} text)
  string(APPEND module "${text}\n")
endforeach()
string(HEX "${module}" bytes)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(CONFIGURE OUTPUT shaders.c CONTENT "const unsigned char tks_wgsl_shaders[] = {\n${bytes}0};\n")

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(absent|print_module).c$")
target_sources(toksieve_objects PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/shaders.c)
target_include_directories(toksieve_objects SYSTEM PRIVATE ${TKS_WEBGPU_INCLUDE_DIR})
set_source_files_properties(${sources} TARGET_DIRECTORY toksieve_objects PROPERTIES
  COMPILE_DEFINITIONS "TKS_WGPU_LIBRARY=\"${TKS_WGPU_LIBRARY}\"")
foreach(kind static shared)
  target_link_libraries(toksieve_${kind} PUBLIC ${CMAKE_DL_LIBS})
endforeach()

# That module is also installed, for browsers, wherever the build can run a program.
if(NOT SKBUILD AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  add_executable(print_wgsl print_module.c)
  target_include_directories(print_wgsl PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(print_wgsl PRIVATE toksieve_static)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/toksieve.wgsl
    COMMAND print_wgsl > ${PROJECT_BINARY_DIR}/toksieve.wgsl DEPENDS print_wgsl)
  add_custom_target(toksieve_wgsl ALL DEPENDS ${PROJECT_BINARY_DIR}/toksieve.wgsl)
endif()
