package trefoil;

/**
 * A backend with its threads or its queue. Any thread may use it, and networks are made on it one at a time. It may be
 * closed as soon as its networks and cameras are made.
 */
public final class ComputeContext implements AutoCloseable {
  final Handle handle;

  private ComputeContext(long address) {
    handle = new Handle(this, "context", address, Native::freeContext);
  }

  /** Plain loops: the specification. */
  public static ComputeContext reference() {
    return new ComputeContext(Native.referenceContext());
  }

  /** {@code threads} counts the caller's, and 0 means one per fast core. */
  public static ComputeContext cpu(int threads) {
    return new ComputeContext(Native.cpuContext(threads));
  }

  /**
   * The first GPU, else the first OpenCL device of any kind. If there is none, the exception's code is DEVICE.
   *
   * @param threads for nodes that run on the CPU
   * @param cacheDirectory where compiled programs are kept for the next start, or "" for nowhere
   * @param tuning the text that {@code trefoil tune} wrote, or ""
   */
  public static ComputeContext openCl(int threads, String cacheDirectory, String tuning) {
    return new ComputeContext(Native.openClContext(threads, Native.encode(cacheDirectory), Native.encode(tuning)));
  }

  /** The device and its features, for people. */
  public synchronized String description() {
    return Native.decode(Native.description(handle.address()));
  }

  @Override
  public synchronized void close() {
    handle.close();
  }
}
