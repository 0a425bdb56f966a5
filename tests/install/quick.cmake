# Given as CMAKE_TOOLCHAIN_FILE, so that the manual's build commands run unchanged in seconds.
set(CMAKE_BUILD_TYPE Debug CACHE STRING "")
set(TKS_TESTS OFF CACHE BOOL "")
