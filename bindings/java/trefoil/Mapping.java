package trefoil;

import java.nio.ByteBuffer;

/**
 * Reads and writes parts of a tensor in place, such as the last row of a large output. Offsets are in bytes, and the
 * elements lie as {@link TensorInfo#strides} says.
 *
 * <p>A mapping ends when it is closed, when its tensor is used in another way, or when the network runs, is resized, is
 * reset or is closed. After that its methods throw IllegalStateException. It never hands out a ByteBuffer over the
 * library's memory, because Java cannot take one back once that memory has moved.
 */
public final class Mapping implements AutoCloseable {
  private final Tensor tensor;
  private final ByteBuffer memory;

  Mapping(Tensor tensor, ByteBuffer memory) {
    this.tensor = tensor;
    this.memory = memory != null ? memory : ByteBuffer.allocate(0);
  }

  public int byteSize() {
    return memory.capacity();
  }

  /** Fills the remaining bytes of any buffer from {@code offset} on. The buffer's position stays. */
  public void read(int offset, ByteBuffer destination) {
    ByteBuffer target = destination.duplicate();
    synchronized (tensor.network) {
      target.put(part(offset, target.remaining()));
    }
  }

  /** The same, the other way. */
  public void write(int offset, ByteBuffer source) {
    ByteBuffer origin = source.duplicate();
    synchronized (tensor.network) {
      part(offset, origin.remaining()).put(origin);
    }
  }

  @Override
  public void close() {
    synchronized (tensor.network) {
      if (tensor.isMappedBy(this))
        tensor.unmap();
    }
  }

  private ByteBuffer part(int offset, int bytes) {
    if (!tensor.isMappedBy(this))
      throw new IllegalStateException("the mapping of '" + tensor.name() + "' has ended; map the tensor again");
    if (offset < 0 || bytes > byteSize() - offset)
      throw new IndexOutOfBoundsException(bytes + " bytes from offset " + offset + " leave a mapping of " + byteSize());
    ByteBuffer part = memory.duplicate();
    part.limit(offset + bytes).position(offset);
    return part;
  }
}
