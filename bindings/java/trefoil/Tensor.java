package trefoil;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** An input or output of a network, which owns it. It stays the same object when its shape changes. */
public final class Tensor {
  /** How elements are stored, in the order of the C API's numbers. A quantised tensor has an integer type. */
  public enum Type { F32, F16, BF16, U8, S8, S16, S32, S64, BOOL }

  final Network network;
  final Port port;
  private TensorInfo info;
  private Mapping mapping;

  Tensor(Network network, Port port) {
    this.network = network;
    this.port = port;
    info = new TensorInfo(port.address);
  }

  /**
   * What the tensor is now, which a resize or a run may change. Between {@code start} and {@code await}, and once the
   * network is closed, it is what the tensor was just before.
   */
  public TensorInfo info() {
    synchronized (network) {
      if (network.isIdle())
        info = new TensorInfo(port.address, info.name(), info.signatureName());
      return info;
    }
  }

  public String name() {
    return info.name();
  }

  /** Null for an output that only a run can describe, until the first run. */
  public Type type() {
    return info().type();
  }

  /** Outermost first. An output whose shape depends on values has that of the last run. */
  public int[] shape() {
    return info().shape();
  }

  /** real = scale * (stored - zero point). It is 0 unless one scale holds for the whole tensor. */
  public float scale() {
    return info().scale();
  }

  public int zeroPoint() {
    return info().zeroPoint();
  }

  public int byteSize() {
    return info().byteSize();
  }

  /** A direct buffer of the tensor's size, in the processor's byte order. */
  public ByteBuffer newBuffer() {
    return ByteBuffer.allocateDirect(byteSize()).order(ByteOrder.nativeOrder());
  }

  /** Copies the remaining bytes of a direct buffer, which must be exactly the tensor's. Its position stays. */
  public void write(ByteBuffer source) {
    synchronized (network) {
      Native.write(access(), Native.direct(source), source.position(), source.remaining());
    }
  }

  /** The same, the other way. */
  public void read(ByteBuffer destination) {
    synchronized (network) {
      Native.read(access(), Native.writable(destination), destination.position(), destination.remaining());
    }
  }

  /**
   * Makes kernels use the remaining bytes of a direct buffer as this tensor, with no copy. The network keeps the buffer
   * from being collected until another is bound. It stays in use for every shape that fits in it, and a run refuses any
   * other. A tied tensor cannot be bound. On OpenCL, touch the buffer only while the tensor is mapped.
   */
  public void bind(ByteBuffer buffer) {
    ByteBuffer memory = Native.writable(buffer).slice();
    if (memory.capacity() == 0)
      throw new IllegalArgumentException("the buffer has no bytes remaining");
    synchronized (network) {
      Native.bind(access(), memory);
      port.bound = memory;
    }
  }

  /** Gives a tensor that has outgrown its bound buffer memory of its own again. It leaves any other as it is. */
  public void allocate() {
    synchronized (network) {
      Native.allocate(access());
    }
  }

  /** Waits for enqueued work, and gives access to any part of the tensor in place. */
  public Mapping map() {
    synchronized (network) {
      port.mapping = Native.map(access());
      mapping = new Mapping(this, Native.mappedBytes(port.mapping, info().spanBytes()));
      return mapping;
    }
  }

  /** The address, for a call that uses the elements. The caller holds the network's lock. */
  long access() {
    network.handle.address();
    unmap();
    return port.address;
  }

  /** Ends the mapping, if there is one. The caller holds the network's lock. */
  void unmap() {
    if (port.mapping == 0)
      return;
    mapping = null;
    port.unmap();
  }

  boolean isMappedBy(Mapping candidate) {
    return mapping == candidate;
  }
}
