"""Builds firmware for QEMU's Cortex-M boards, and runs it."""
