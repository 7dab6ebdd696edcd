/** The parts of `ctx` that reach the application and its model. */
export type OutsideContext = object;
