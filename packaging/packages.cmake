# The .deb, .rpm and .tar.gz of each package. Each carries its libraries in lib/PACKAGE.

# These two load the site's modules for names and for PAM, so they use no library but the machine's.
set(self_contained bes-launcher bes-pam)
foreach(program IN LISTS self_contained)
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc)
endforeach()
# The libpam that we link against needs a newer C library than the one that we link against.
target_link_options(bes-pam PRIVATE -Wl,--allow-shlib-undefined)

# The toolchain writes its own folder into each program, so the whole path is replaced. An RPATH, unlike a RUNPATH,
# outranks the LD_LIBRARY_PATH of a user's modules. No child inherits it.
function(install_library_path program package)
  set(file "\"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\"")
  set(patch "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND patchelf")
  install(CODE "${patch} --force-rpath --set-rpath $ORIGIN/../lib/${package} ${file})" COMPONENT ${package})
  if(program IN_LIST self_contained)
    install(CODE "${patch} --remove-rpath ${file})" COMPONENT ${package})
  endif()
endfunction()

foreach(package IN LISTS packages)
  get_directory_property(programs programs_of_${package})
  foreach(program IN LISTS programs)
    install_library_path(${program} ${package})
  endforeach()
  list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  add_custom_target(${package}-libraries ALL VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/carry-libraries ${BESD_CARRIED} ${package} ${files})
  add_dependencies(${package}-libraries programs)
  install(DIRECTORY ${BESD_CARRIED}/${package}/ DESTINATION . COMPONENT ${package})
endforeach()

set(CPACK_GENERATOR DEB RPM TGZ)
set(CPACK_PACKAGE_CONTACT "The besd maintainers")
set(CPACK_PACKAGE_VENDOR "The besd maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "OGSA-BES job service for HPC clusters")
set(CPACK_STRIP_FILES ON)
set(BESD_RELEASE 1 CACHE STRING "Raise this to let a rebuilt package replace one of the same version")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE ${BESD_RELEASE})
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_RELEASE ${BESD_RELEASE})
set(CPACK_RPM_PACKAGE_LICENSE GPL-3.0-or-later)
set(CPACK_RPM_PACKAGE_GROUP System/Management)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
# rpm would offer the carried libraries to other packages.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
# The packages carry the same libraries, whose links by build id would collide.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define _buildhost localhost\n%define __os_install_post %{nil}")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions)
set(CPACK_PACKAGE_RELOCATABLE OFF)

# Each tarball is made by a run of its own, so that the folder in it has its name.
set(CPACK_ARCHIVE_COMPONENT_INSTALL OFF)

macro(describe_package package description deb_needs rpm_needs)
  string(TOUPPER ${package} key)
  set(CPACK_COMPONENT_${key}_DESCRIPTION ${description})
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${package})
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "libc6 (>= 2.28)${deb_needs}")
  set(CPACK_RPM_${key}_PACKAGE_NAME ${package})
  set(CPACK_RPM_${key}_PACKAGE_REQUIRES "libc.so.6(GLIBC_2.28)(64bit)${rpm_needs}")
endmacro()

# A package with a service: its account, its settings, and the units to restart on an upgrade.
macro(service_package package settings_file_given units)
  string(TOUPPER ${package} key)
  set(account ${package})
  set(settings_file ${settings_file_given})
  set(unit_names ${units})
  set(scripts ${CMAKE_CURRENT_BINARY_DIR}/${package})
  configure_file(postinst.in ${scripts}/postinst @ONLY)
  configure_file(prerm.in ${scripts}/prerm @ONLY)
  set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
  set(CPACK_RPM_${key}_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
  set(CPACK_RPM_${key}_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
  set(CPACK_RPM_${key}_PACKAGE_REQUIRES_POST "/usr/sbin/useradd, /usr/bin/getent, coreutils")
endmacro()

describe_package(besd "The service, for the head node." ", libpam0g, passwd" ", libpam.so.0()(64bit)")
describe_package(bes-client "The bes command." "" "")
describe_package(bes-agent "The agent, for each compute node." ", passwd" "")
service_package(besd besd.toml "bes-launcher.service besd.service")
service_package(bes-agent agent.toml bes-agent.service)
include(CPack)
