import { win32 } from "../shared/paths.ts";

export default win32;
