package trefoil;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ReadOnlyBufferException;

/** An input or output of a network, which owns it. */
public final class Tensor {
  /** How elements are stored, in the order of the C API's numbers. A quantised tensor has an integer type. */
  public enum Type { F32, F16, BF16, U8, S8, S16, S32, S64, BOOL }

  private final Network network;
  private final long address;
  private final String name;
  private Type type;
  private int[] shape;
  private float scale;
  private int zeroPoint;
  private int byteSize;

  Tensor(Network network, long address) {
    this.network = network;
    this.address = address;
    name = Native.decode(Native.name(address));
  }

  /** A run may change what an output is, so this asks the network each time. Its last answer outlives it. */
  void describe() {
    synchronized (network) {
      if (!network.handle.isOpen())
        return;
      int number = Native.type(address);
      type = number > 0 ? Type.values()[number - 1] : null;
      shape = Native.shape(address);
      scale = Native.scale(address);
      zeroPoint = Native.zeroPoint(address);
      byteSize = Native.byteSize(address);
    }
  }

  public String name() {
    return name;
  }

  /** Null for an output that only a run can describe, until the first run. */
  public Type type() {
    describe();
    return type;
  }

  /** Outermost first. An output whose shape depends on values has that of the last run. */
  public int[] shape() {
    describe();
    return shape.clone();
  }

  /** real = scale * (stored - zero point). It is 0 unless one scale holds for the whole tensor. */
  public float scale() {
    describe();
    return scale;
  }

  public int zeroPoint() {
    describe();
    return zeroPoint;
  }

  public int byteSize() {
    describe();
    return byteSize;
  }

  /** A direct buffer of the tensor's size, in the processor's byte order. */
  public ByteBuffer newBuffer() {
    return ByteBuffer.allocateDirect(byteSize()).order(ByteOrder.nativeOrder());
  }

  /** Copies the remaining bytes of a direct buffer, which must be exactly the tensor's. Its position stays. */
  public void write(ByteBuffer source) {
    synchronized (network) {
      network.handle.get();
      Native.write(address, Native.direct(source), source.position(), source.remaining());
    }
  }

  /** The same, the other way. */
  public void read(ByteBuffer destination) {
    if (destination.isReadOnly())
      throw new ReadOnlyBufferException();
    synchronized (network) {
      network.handle.get();
      Native.read(address, Native.direct(destination), destination.position(), destination.remaining());
    }
  }
}
