import { posix } from "../shared/paths.ts";

export default posix;
