// Calls the service, and keeps its clock. Paths are relative, since a proxy may add a prefix.

/** The service's address as this browser reaches it, with no slash at the end. */
export const SERVICE_URL = new URL(".", location.href).href.slice(0, -1);

/** A read that takes longer counts as an outage: a hung service must not look like a quiet one. */
const READ_TIMEOUT_MS = 15_000;
const WRITE_TIMEOUT_MS = 120_000;
/** An upload gets the time that a poor mobile link would need. */
const SLOWEST_BYTES_PER_MS = 50;

/** `status` is 0 if there was no reply. `mistakes` are the places in a body that were refused. */
export class ApiError extends Error {
  constructor(status, message, mistakes) {
    super(message);
    this.status = status;
    this.mistakes = mistakes;
  }
}

let clockOffset = 0;
/** @type {() => Promise<unknown>} */
let authenticate;

/** Unix seconds by the service's clock, which stamps what the console shows the age of. */
export const now = () => Date.now() / 1000 + clockOffset;

/** A request that gets 401 waits for `signIn()` and is sent again. */
export function whenUnauthorized(signIn) {
  authenticate = signIn;
}

export const structurePath = (id) => `v1/structures/${id}`;

/** Values that are null or undefined are left out. */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const get = (path, query = {}) => request("GET", withQuery(path, query));

/**
 * `body` is a Blob, sent as it is, or anything else, sent as JSON. `npm run check` holds it
 * against the type that the service's OpenAPI schema gives for that method and path.
 * @template {string} Method
 * @template {string} Path
 * @param {Method} method
 * @param {Path} path
 * @param {RequestBody<Method, Path>} [body]
 * @param {string} [token]
 * @returns {Promise<any>}
 */
export async function request(method, path, body, token) {
  const json = body !== undefined && !(body instanceof Blob);
  const headers = {
    ...(json && { "content-type": "application/json" }),
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const reply = await exchange(path, { method, headers, body: json ? JSON.stringify(body) : body });
  if (reply.status === 401 && !token) {
    await authenticate();
    return request(method, path, body);
  }
  if (reply.status < 300) return reply.content;
  const { message = `the reply was HTTP ${reply.status}`, mistakes } = reply.content?.error ?? {};
  throw new ApiError(reply.status, message, mistakes);
}

async function exchange(path, options) {
  const sending = (options.body?.size ?? 0) / SLOWEST_BYTES_PER_MS;
  const signal = AbortSignal.timeout(
    options.method === "GET" ? READ_TIMEOUT_MS : Math.round(WRITE_TIMEOUT_MS + sending),
  );
  try {
    const reply = await fetch(path, { ...options, signal });
    const date = Date.parse(reply.headers.get("date") ?? "");
    // The header has whole seconds, so small differences are its own.
    if (Math.abs(date / 1000 - now()) > 3) clockOffset = (date - Date.now()) / 1000;
    const isJson = reply.status !== 204 && reply.headers.get("content-type")?.includes("json");
    return { status: reply.status, content: isJson ? await reply.json() : null };
  } catch {
    throw new ApiError(0, "the service cannot be reached");
  }
}

let epoch = 0;

/** What was loaded with one token must not be shown to the holder of another. */
export const forgetRemembered = () => epoch++;

/** `recall(key, load)` loads again only when the key differs from the last. */
export function remembered() {
  /** @type {{key: unknown, epoch: number, value: any} | undefined} */
  let last;
  return async (key, load) => {
    if (!last || last.key !== key || last.epoch !== epoch)
      last = { key, epoch, value: await load() };
    return last.value;
  };
}
