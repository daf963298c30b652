title: Raspberry Pi Pico W
core: cortex-m0plus
project: arduino
clock_hz: 133_000_000
flash_bytes: 2097152
ram_bytes: 262144
platformio:
  platform: https://github.com/maxgerhardt/platform-raspberrypi.git#9c167c6b8aac4f4cfa6d55a0c4e5b848795150c0
  board: rpipicow
  framework: arduino
  board_build.core: earlephilhower
