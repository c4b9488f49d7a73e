package trefoil;

import java.nio.ByteBuffer;

/**
 * The part of a tensor that must last until its native network has been freed. It does not refer to the Network, so
 * that the network's Handle can hold it without keeping the network from being collected.
 */
final class Port {
  final long address;
  /** Kernels use this buffer's memory, which the collector would free if nothing referred to it. */
  ByteBuffer bound;
  /** The address of the native mapping, or 0. */
  long mapping;

  Port(long address) {
    this.address = address;
  }

  void unmap() {
    Native.freeMapping(mapping);
    mapping = 0;
  }
}
