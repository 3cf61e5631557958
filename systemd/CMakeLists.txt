add_custom_command(
  OUTPUT clserved.conf
  COMMAND clserved --print-config > clserved.conf
  DEPENDS clserved)
add_custom_target(sample-configuration ALL DEPENDS clserved.conf)

install(FILES clserved.service clserved.socket DESTINATION lib/systemd/system COMPONENT daemon)
install(FILES user/clserved.service user/clserved.socket DESTINATION lib/systemd/user COMPONENT daemon)
install(PROGRAMS clserve-nvidia-nodes DESTINATION sbin COMPONENT daemon)
install(FILES 70-clserve.rules DESTINATION lib/udev/rules.d COMPONENT daemon)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME clserve.conf COMPONENT daemon)

# Only a package writes outside the prefix.
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clserved.conf DESTINATION /etc/clserve
        COMPONENT etc EXCLUDE_FROM_ALL)
install(FILES environment DESTINATION /etc/default RENAME clserved COMPONENT etc EXCLUDE_FROM_ALL)
