package trefoil;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A verified .tflite or .onnx file. Any thread may use it, and networks are made from it one at a time. It may be
 * closed as soon as its networks are made.
 */
public final class Model implements AutoCloseable {
  final Handle handle;

  private Model(long address) {
    handle = new Handle(this, "model", address, Native::freeModel);
  }

  /** Reads the file, which may be removed or renamed over afterwards. Load it again if it is written to. */
  public static Model load(String path) {
    return load(path, new Options());
  }

  /** The same for part of an open file, such as an uncompressed asset. The descriptor stays the caller's. */
  public static Model load(int descriptor, long offset, long bytes) {
    return load(descriptor, offset, bytes, new Options());
  }

  /** Copies the remaining bytes of a direct buffer. */
  public static Model fromBuffer(ByteBuffer buffer) {
    return fromBuffer(buffer, new Options());
  }

  /** Reads the file under the limits in the options, which then also hold for the model's networks. */
  public static Model load(String path, Options limits) {
    return new Model(limits.use(options -> Native.modelFromPath(Native.encode(path), options)));
  }

  public static Model load(int descriptor, long offset, long bytes, Options limits) {
    return new Model(limits.use(options -> Native.modelFromDescriptor(descriptor, offset, bytes, options)));
  }

  public static Model fromBuffer(ByteBuffer buffer, Options limits) {
    return new Model(limits.use(options -> Native.modelFromBuffer(Native.direct(buffer).slice(), options)));
  }

  /** As the file declares them, with 1 for an extent that it leaves open. */
  public List<TensorInfo> inputs() {
    return describe(false);
  }

  public List<TensorInfo> outputs() {
    return describe(true);
  }

  /** Checks that a network could be made, without a context. The exception lists every node that cannot run. */
  public synchronized void validate(Options options) {
    options.use(address -> {
      Native.validate(handle.address(), address);
      return 0;
    });
  }

  @Override
  public synchronized void close() {
    handle.close();
  }

  private synchronized List<TensorInfo> describe(boolean outputs) {
    List<TensorInfo> infos = new ArrayList<>();
    int count = Native.modelTensorCount(handle.address(), outputs);
    for (int i = 0; i < count; ++i) infos.add(new TensorInfo(Native.modelTensor(handle.address(), outputs, i)));
    return infos;
  }
}
