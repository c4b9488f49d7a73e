package trefoil;

/** A model planned for one context. Calls on it and on its tensors take turns, so give each thread its own. */
public final class Network implements AutoCloseable {
  final Handle handle;
  private final Tensor[] inputs;
  private final Tensor[] outputs;

  /** If the model cannot run, the exception lists every node that is at fault. */
  public Network(ComputeContext context, Model model) {
    this(context, model, 4L << 30);
  }

  /** The same, but refuses a model whose arena, weights and graph need more than {@code totalBytes}. */
  public Network(ComputeContext context, Model model, long totalBytes) {
    if (totalBytes < 0)
      throw new IllegalArgumentException("the limit is negative");
    long network;
    synchronized (context) {
      synchronized (model) {
        network = Native.network(context.handle.get(), model.handle.get(), totalBytes);
      }
    }
    handle = new Handle("network", network);
    inputs = new Tensor[Native.inputCount(network)];
    for (int i = 0; i < inputs.length; ++i) inputs[i] = new Tensor(this, Native.input(network, i));
    outputs = new Tensor[Native.outputCount(network)];
    for (int i = 0; i < outputs.length; ++i) outputs[i] = new Tensor(this, Native.output(network, i));
  }

  public int inputCount() {
    return inputs.length;
  }

  public int outputCount() {
    return outputs.length;
  }

  public Tensor input(int index) {
    return inputs[index];
  }

  public Tensor output(int index) {
    return outputs[index];
  }

  /**
   * Allocates nothing, unless a shape that depends on values changes. On OpenCL it only enqueues, and reading an
   * output waits.
   */
  public synchronized void run() {
    Native.run(handle.get());
  }

  /** Makes the next run of a stateful model start from its initial state. */
  public synchronized void reset() {
    Native.reset(handle.get());
  }

  @Override
  public synchronized void close() {
    for (Tensor tensor : inputs) tensor.describe();
    for (Tensor tensor : outputs) tensor.describe();
    Native.freeNetwork(handle.release());
  }
}
