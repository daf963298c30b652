title: Raspberry Pi Pico 2 W
core: cortex-m33
project: arduino
clock_hz: 150_000_000
flash_bytes: 4194304
ram_bytes: 524288
reserved_flash_bytes: 330_000
reserved_ram_bytes: 80_000
cycle_counter: rp2040
weights_in_ram: true
milliwatts: 81
power_source: the Pico 2's, with the radio off
platformio:
  platform: https://github.com/maxgerhardt/platform-raspberrypi.git#9c167c6b8aac4f4cfa6d55a0c4e5b848795150c0
  board: rpipico2w
  board_build.core: earlephilhower
