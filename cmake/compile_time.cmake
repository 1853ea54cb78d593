# What keeps a build short. docs/performance.md says where the compiler's time goes.

# With BESD_QUICK_BUILD, all other libraries get -Og.
set(optimized_libraries common nodes store formats)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Below half a gigabyte, the compiler need not collect its garbage.
  add_compile_options(--param=ggc-min-heapsize=512000)
endif()

# Nearly every library includes these headers, so they are parsed only once for each level of optimization.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
foreach(name precompiled precompiled_quick)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(${name} PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
  target_precompile_headers(${name} PRIVATE <algorithm> <future> <iostream> <set> <fmt/format.h>
    common/failure.h common/files.h common/json.h common/log.h common/process.h common/threads.h
    dynattrs/cache/node_cache.h)
  if(BESD_SERVER OR BESD_CLIENT)
    target_precompile_headers(${name} PRIVATE service/model/activity/job_folder.h service/model/activity/refusal.h
      service/model/filter/filter.h service/model/placement/site.h service/model/use/report.h)
  endif()
endforeach()
target_compile_options(precompiled_quick PRIVATE -Og)
if(BESD_QUICK_BUILD AND TARGET bindings)
  target_compile_options(bindings PRIVATE -Og)
endif()

function(shorten_compiling name)
  if(NOT BESD_QUICK_BUILD OR name IN_LIST optimized_libraries)
    target_precompile_headers(${name} REUSE_FROM precompiled)
    return()
  endif()
  target_compile_options(${name} PRIVATE -Og)
  target_precompile_headers(${name} REUSE_FROM precompiled_quick)
endfunction()
