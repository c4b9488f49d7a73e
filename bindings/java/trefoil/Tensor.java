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
  private final Type type;
  private final int[] shape;
  private final float scale;
  private final int zeroPoint;
  private final int byteSize;

  Tensor(Network network, long address) {
    this.network = network;
    this.address = address;
    name = Native.decode(Native.name(address));
    type = Type.values()[Native.type(address) - 1];
    shape = Native.shape(address);
    scale = Native.scale(address);
    zeroPoint = Native.zeroPoint(address);
    byteSize = Native.byteSize(address);
  }

  public String name() {
    return name;
  }

  public Type type() {
    return type;
  }

  /** Outermost first. */
  public int[] shape() {
    return shape.clone();
  }

  /** real = scale * (stored - zero point). It is 0 unless one scale holds for the whole tensor. */
  public float scale() {
    return scale;
  }

  public int zeroPoint() {
    return zeroPoint;
  }

  public int byteSize() {
    return byteSize;
  }

  /** A direct buffer of the tensor's size, in the processor's byte order. */
  public ByteBuffer newBuffer() {
    return ByteBuffer.allocateDirect(byteSize).order(ByteOrder.nativeOrder());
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
