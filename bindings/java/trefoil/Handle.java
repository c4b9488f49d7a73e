package trefoil;

/** The address of a native object. Its owner holds its own lock from `get` until it has finished with the address. */
final class Handle {
  private final String kind;
  private long address;

  Handle(String kind, long address) {
    this.kind = kind;
    this.address = address;
  }

  boolean isOpen() {
    return address != 0;
  }

  long get() {
    if (address == 0)
      throw new IllegalStateException("the " + kind + " is closed");
    return address;
  }

  /** Gives the address up to be freed. The second time it is 0, which the C API ignores. */
  long release() {
    long released = address;
    address = 0;
    return released;
  }
}
