/** The parts of `ctx` that keep data or run programs. */
export type StorageContext = object;
