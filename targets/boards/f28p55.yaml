title: TI LAUNCHXL-F28P55X
core: c28x
project: c2000
clock_hz: 150_000_000
flash_bytes: 1114112
ram_bytes: 131072
platformio:
  platform: ./platform
  board: launchxl_f28p55x
