package trefoil;

/** One step of a network, after layers have been fused. */
public final class Node {
  /** In the order of the C API's numbers. */
  public enum Backend { REFERENCE, CPU, OPENCL }

  private final String name;
  private final String op;
  private final String kernel;
  private final String reason;
  private final Backend backend;
  private final float cpuShare;

  Node(byte[] name, byte[] op, byte[] kernel, byte[] reason, int backend, float cpuShare) {
    this.name = Native.decode(name);
    this.op = Native.decode(op);
    this.kernel = Native.decode(kernel);
    this.reason = Native.decode(reason);
    this.backend = Backend.values()[backend - 1];
    this.cpuShare = cpuShare;
  }

  public String name() {
    return name;
  }

  public String op() {
    return op;
  }

  public String kernel() {
    return kernel;
  }

  /** Why it has that backend or kernel, for people. It is empty if there was no choice. */
  public String reason() {
    return reason;
  }

  public Backend backend() {
    return backend;
  }

  /** For an OpenCL node that is divided, the part of its rows that the CPU computes. */
  public float cpuShare() {
    return cpuShare;
  }
}
