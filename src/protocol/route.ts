// A jail's way to the network: an HTTP proxy on the jail's own loopback, whose listening socket the kernel holds.
// sandbox/python/glovebox_route.py repeats these values.

export const ROUTE_HOST = "127.0.0.1";
/** Below the ports that Linux gives out, and no well-known server's. */
export const ROUTE_PORT = 28417;

/** `GET` gives the certificate of the jail's authority, in PEM. */
export const AUTHORITY_PATH = "/authority";
/** `GET`, with `host:port` after it, gives 200 if a grant covers that host, or else the refusal. */
export const REACH_PATH = "/reach/";
/** A `CONNECT` with this header gets no answer, so the client behind it need not know of the proxy. */
export const QUIET_HEADER = "glovebox-quiet";

/** Why a connection failed in a jail that has no route. */
export const OFFLINE = "This jail is offline: a plugin must declare network_access and the host, and be granted them.";
