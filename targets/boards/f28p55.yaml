title: TI LAUNCHXL-F28P55X
core: c28x
project: c2000
clock_hz: 150_000_000
flash_bytes: 1048560  # banks 0 to 3
ram_bytes: 131072
reserved_ram_bytes: 4_096
platformio:
  platform: ./platform
  board: launchxl_f28p55x
