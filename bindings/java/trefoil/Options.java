package trefoil;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.LongUnaryOperator;

/**
 * How to make a network, and the limits for it or for a model. Each method returns this object, so that calls can be
 * chained. Names of tensors are checked when the network is made.
 */
public final class Options {
  // The numbers of TREFOIL_OPTION_* in the C API.
  private static final int HALF_PRECISION = 1, PLACE_BY_TIMING = 2, SEED = 3, CACHE_CAPACITY = 4, MAX_TENSOR_BYTES = 5,
                           MAX_TOTAL_BYTES = 6, MAX_NODES = 7, MAX_NESTING = 8, MAX_ITERATIONS = 9;

  /** They are applied to native options only for the length of a call, so there is nothing to close. */
  private final List<LongConsumer> settings = new ArrayList<>();

  /** The shape that an input starts with, instead of the file's. */
  public Options inputShape(String input, int... shape) {
    byte[] name = Native.encode(input);
    int[] extents = shape.clone();
    return add(options -> Native.setInputShape(options, name, extents));
  }

  /**
   * Fixes an input of an ONNX model to a copy of the buffer's remaining bytes, so that what follows from them is
   * computed only once.
   */
  public Options constantInput(String input, ByteBuffer elements) {
    byte[] name = Native.encode(input), bytes = new byte[elements.remaining()];
    elements.duplicate().get(bytes);
    return add(options -> Native.setConstantInput(options, name, bytes));
  }

  /** After each run the output becomes the input, shape and all, as a key-value cache does. It starts as zeros. */
  public Options tie(String input, String output) {
    byte[] inputName = Native.encode(input), outputName = Native.encode(output);
    return add(options -> Native.tie(options, inputName, outputName));
  }

  /** The length for which a tied cache has room from the start. It may outgrow that, but is then copied. */
  public Options cacheCapacity(int length) {
    return setCount(CACHE_CAPACITY, length);
  }

  /** Keeps a tensor from inside the model. It becomes an output, after the model's own. */
  public Options tap(String tensor) {
    byte[] name = Native.encode(tensor);
    return add(options -> Native.addTap(options, name));
  }

  /** Runs F32 layers in F16. Inputs and outputs stay F32. */
  public Options halfPrecision(boolean isOn) {
    return set(HALF_PRECISION, isOn ? 1 : 0);
  }

  /** For random operators. */
  public Options seed(long seed) {
    return set(SEED, seed);
  }

  /** On OpenCL, times each node to choose between the GPU and the CPU. That runs the model about thirty times. */
  public Options placeByTiming(boolean isOn) {
    return set(PLACE_BY_TIMING, isOn ? 1 : 0);
  }

  /** On OpenCL, the part of each of the first nodes that the CPU computes: 0 for none, and 1 for all of it. */
  public Options cpuShares(float... shares) {
    float[] kept = shares.clone();
    return add(options -> Native.setCpuShares(options, kept));
  }

  public Options maxTensorBytes(long bytes) {
    return setCount(MAX_TENSOR_BYTES, bytes);
  }

  /** Of one network's arena, weights and graph together. */
  public Options maxTotalBytes(long bytes) {
    return setCount(MAX_TOTAL_BYTES, bytes);
  }

  public Options maxNodes(long nodes) {
    return setCount(MAX_NODES, nodes);
  }

  /** How deep graphs and calls of functions may lie inside each other. */
  public Options maxNesting(int levels) {
    return setCount(MAX_NESTING, levels);
  }

  /** Of all loops together, in one run. */
  public Options maxIterations(long iterations) {
    return setCount(MAX_ITERATIONS, iterations);
  }

  /** Calls the action with the address of native options, and gives its result. */
  long use(LongUnaryOperator action) {
    long options = Native.options();
    try {
      for (LongConsumer setting : settings) setting.accept(options);
      return action.applyAsLong(options);
    } finally {
      Native.freeOptions(options);
    }
  }

  private Options setCount(int option, long count) {
    if (count < 0)
      throw new IllegalArgumentException("a limit or a capacity cannot be negative: got " + count);
    return set(option, count);
  }

  private Options set(int option, long value) {
    return add(options -> Native.setOption(options, option, value));
  }

  private Options add(LongConsumer setting) {
    settings.add(setting);
    return this;
  }
}
