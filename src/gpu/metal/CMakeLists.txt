# The library carries the kernels as source, which Metal compiles when a device is opened. So the
# build needs neither Xcode nor Apple's headers.
set(for_mlx OFF)
if(APPLE AND SKBUILD)
  set(for_mlx ON)
endif()
option(TKS_METAL "Build the Metal back end, which needs macOS" ${for_mlx})

add_custom_command(
  OUTPUT toksieve.metal source.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUT=${CMAKE_CURRENT_BINARY_DIR}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/source.cmake
  DEPENDS source.cmake
  DEPFILE source.d
  COMMENT "Writing the Metal kernels")

# Without TKS_METAL, only the tests build this, for their mock of Metal.
add_library(toksieve_metal OBJECT EXCLUDE_FROM_ALL commands.c memory.c open.c
  ${CMAKE_CURRENT_BINARY_DIR}/source.c)
target_include_directories(toksieve_metal PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

if(NOT TKS_METAL)
  target_sources(toksieve_objects PRIVATE absent.c)
  return()
endif()
if(NOT APPLE)
  message(FATAL_ERROR "TKS_METAL needs macOS.")
endif()

# A program without Core Graphics has no default device.
set(libraries "-framework Metal" "-framework Foundation" "-framework CoreGraphics" -lobjc)
foreach(kind static shared)
  target_sources(toksieve_${kind} PRIVATE $<TARGET_OBJECTS:toksieve_metal>)
  target_link_libraries(toksieve_${kind} PUBLIC ${libraries})
endforeach()
list(JOIN libraries " " libraries)
set_property(GLOBAL PROPERTY tks_metal_libraries " ${libraries}")
