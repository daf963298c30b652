title: Raspberry Pi Pico 2 W
core: cortex-m33
project: arduino
clock_hz: 150_000_000
flash_bytes: 4194304
ram_bytes: 524288
platformio:
  platform: https://github.com/maxgerhardt/platform-raspberrypi.git#9c167c6b8aac4f4cfa6d55a0c4e5b848795150c0
  board: rpipico2w
  framework: arduino
  board_build.core: earlephilhower
