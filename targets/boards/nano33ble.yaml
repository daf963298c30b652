title: Arduino Nano 33 BLE
core: cortex-m4
project: arduino
clock_hz: 64_000_000
flash_bytes: 983040
ram_bytes: 262144
reserved_flash_bytes: 90_000
reserved_ram_bytes: 80_000
cycle_counter: dwt
milliwatts: 10
power_source: Nordic's 3.3 mA at 3 V under CoreMark, for the chip alone
platformio:
  platform: nordicnrf52@10.11.0
  board: nano33ble
  build_unflags: -mfloat-abi=soft  # the platform switches the FPU off
