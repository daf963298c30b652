title: Raspberry Pi Pico 2
core: cortex-m33
project: arduino
clock_hz: 150_000_000
flash_bytes: 4194304
ram_bytes: 524288
reserved_flash_bytes: 90_000
reserved_ram_bytes: 20_000
cycle_counter: rp2040
weights_in_ram: true
milliwatts: 81
power_source: Flores et al.'s engine study, as energy over time
platformio:
  platform: https://github.com/maxgerhardt/platform-raspberrypi.git#9c167c6b8aac4f4cfa6d55a0c4e5b848795150c0
  board: rpipico2
  board_build.core: earlephilhower
