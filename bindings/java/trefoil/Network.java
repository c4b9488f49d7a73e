package trefoil;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * A model planned for one context. Calls on it and on its tensors take turns, except for {@link #cancel}, so give each
 * thread its own {@link #copy}.
 */
public final class Network implements AutoCloseable {
  final Handle handle;
  private final Tensor[] inputs;
  private final Tensor[] outputs;
  private final List<Tensor> tensors = new ArrayList<>();
  private boolean isStarted;

  /** If the model cannot run, the exception lists every node that is at fault. */
  public Network(ComputeContext context, Model model) {
    this(context, model, new Options());
  }

  /** The same, but refuses a model whose arena, weights and graph need more than {@code totalBytes}. */
  public Network(ComputeContext context, Model model, long totalBytes) {
    this(context, model, new Options().maxTotalBytes(totalBytes));
  }

  /** The same with options. A limit that they set replaces the model's. */
  public Network(ComputeContext context, Model model, Options options) {
    this(create(context, model, options));
  }

  private Network(long address) {
    List<Port> ports = new ArrayList<>();
    // The handle holds the ports, and so their bound buffers, until after the network has been freed.
    handle = new Handle(this, "network", address, network -> {
      for (Port port : ports) port.unmap();
      // Freeing waits for a run in the background, and no one could cancel it meanwhile.
      Native.cancel(network);
      Native.freeNetwork(network);
      for (Port port : ports) port.bound = null;
    });
    synchronized (this) {
      inputs = makeTensors(false, ports);
      outputs = makeTensors(true, ports);
    }
  }

  private static long create(ComputeContext context, Model model, Options options) {
    synchronized (context) {
      synchronized (model) {
        return options.use(address -> Native.network(context.handle.address(), model.handle.address(), address));
      }
    }
  }

  private Tensor[] makeTensors(boolean areOutputs, List<Port> ports) {
    Tensor[] made = new Tensor[Native.tensorCount(handle.address(), areOutputs)];
    for (int i = 0; i < made.length; ++i) {
      Port port = new Port(Native.tensor(handle.address(), areOutputs, i));
      ports.add(port);
      made[i] = new Tensor(this, port);
    }
    Collections.addAll(tensors, made);
    return made;
  }

  /** Another network like this one. It shares the packed weights, and has its own memory and state. */
  public synchronized Network copy() {
    return new Network(Native.copy(handle.address()));
  }

  public int inputCount() {
    return inputs.length;
  }

  /** The model's outputs, and then the taps. */
  public int outputCount() {
    return outputs.length;
  }

  public Tensor input(int index) {
    return inputs[index];
  }

  public Tensor output(int index) {
    return outputs[index];
  }

  /** By its name or its signature name. */
  public Tensor input(String name) {
    return find(false, name);
  }

  public Tensor output(String name) {
    return find(true, name);
  }

  /**
   * Gives the inputs new shapes, in order. Write all the inputs again afterwards, except for a tied one whose shape is
   * the same. A failure leaves the shapes as they were.
   */
  public synchronized void resize(int[]... shapes) {
    if (shapes.length != inputs.length) {
      throw new IllegalArgumentException(
          "one shape per input is needed: got " + shapes.length + "; the model has " + inputs.length);
    }
    resize(new byte[shapes.length][], shapes.clone());
  }

  /** The same for some inputs, by name. The others keep their shapes. */
  public void resize(Map<String, int[]> shapes) {
    List<Map.Entry<String, int[]>> entries = new ArrayList<>(shapes.entrySet());
    byte[][] names = new byte[entries.size()][];
    int[][] extents = new int[entries.size()][];
    for (int i = 0; i < names.length; ++i) {
      names[i] = Native.encode(entries.get(i).getKey());
      extents[i] = entries.get(i).getValue();
    }
    resize(names, extents);
  }

  /** The same for one input. */
  public void resize(String input, int... shape) {
    resize(Collections.singletonMap(input, shape));
  }

  /** Allocates nothing while all shapes stay the same. On OpenCL it only enqueues, and reading an output waits. */
  public synchronized void run() {
    Native.run(unmapped());
  }

  /**
   * Begins a run on a thread of the network's own, and returns at once. Until {@link #await} returns, calls that use
   * the network or its tensors' elements are refused, and bound buffers must be left alone.
   */
  public synchronized void start() {
    // The run may change the descriptions, so they are taken now for those who ask in the meantime.
    for (Tensor tensor : tensors) tensor.info();
    Native.start(unmapped());
    isStarted = true;
  }

  /** Waits until the run that {@link #start} began has ended, on the GPU too, and throws if it failed. */
  public synchronized void await() {
    isStarted = false;
    Native.await(handle.address());
  }

  /**
   * Any thread may call this. A run in progress then throws an exception with the code CANCELLED before its next node.
   * It has no effect on a later run, on a closed network, or on nodes that OpenCL has already enqueued.
   */
  public void cancel() {
    handle.ifOpen(Native::cancel);
  }

  /** Makes the next run of a stateful model start from its initial state. Tied inputs get their first shapes again. */
  public synchronized void reset() {
    Native.reset(unmapped());
  }

  /** Runs one node at a time, and gives the milliseconds that each of {@link #nodes} took. */
  public synchronized double[] profile() {
    return Native.profile(unmapped());
  }

  public synchronized List<Node> nodes() {
    List<Node> nodes = new ArrayList<>();
    int count = Native.nodeCount(handle.address());
    for (int i = 0; i < count; ++i) nodes.add(Native.node(handle.address(), i));
    return nodes;
  }

  /** The memory for inputs, outputs, intermediate tensors and temporary workspace. */
  public synchronized long arenaBytes() {
    if (isStarted)
      throw new TrefoilException(TrefoilException.Code.INVALID_ARGUMENT, "a run has been started: call await first");
    return Native.arenaBytes(handle.address());
  }

  /** Waits for another thread's call to return, and cancels a run that {@link #start} began. */
  @Override
  public synchronized void close() {
    for (Tensor tensor : tensors) {
      tensor.info();
      tensor.unmap();
    }
    handle.close();
  }

  /** Whether the native tensors may be asked for their descriptions. The caller holds the lock. */
  boolean isIdle() {
    return handle.isOpen() && !isStarted;
  }

  /** The address, for a call that may move or overwrite the memory under a mapping. */
  private long unmapped() {
    for (int i = 0; i < tensors.size(); ++i) tensors.get(i).unmap();
    return handle.address();
  }

  private synchronized void resize(byte[][] names, int[][] shapes) {
    for (int[] shape : shapes) {
      if (shape == null)
        throw new NullPointerException("a shape is null");
    }
    Native.resize(unmapped(), names, shapes);
  }

  private synchronized Tensor find(boolean isOutput, String name) {
    long address = Native.find(handle.address(), isOutput, Native.encode(name));
    int index = 0;
    while (tensors.get(index).port.address != address) ++index;
    return tensors.get(index);
  }
}
