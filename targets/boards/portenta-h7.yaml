title: Arduino Portenta H7
core: cortex-m7
project: arduino
clock_hz: 480_000_000
flash_bytes: 786432
ram_bytes: 523624
reserved_flash_bytes: 150_000
reserved_ram_bytes: 100_000
cycle_counter: dwt
milliwatts: 555
power_source: Flores et al.'s engine study, as energy over time
platformio:
  platform: ststm32@19.6.0
  board: portenta_h7_m7
  build_unflags: -mfloat-abi=soft  # the platform switches the FPU off
