title: Arduino Nano 33 BLE
core: cortex-m4
project: arduino
clock_hz: 64_000_000
flash_bytes: 983040
ram_bytes: 262144
platformio:
  platform: nordicnrf52@10.11.0
  board: nano33ble
  framework: arduino
  build_unflags: -mfloat-abi=soft  # the platform switches the FPU off
