// Preloaded into Node in the sandbox. Before 22.21 it ignores HTTPS_PROXY, so this tunnels its TLS connections.
const http = require("node:http");
const tls = require("node:tls");
const { Duplex, PassThrough } = require("node:stream");

const { HTTPS_PROXY: proxy, NO_PROXY: direct = "" } = process.env;
const connect = tls.connect;

tls.connect = function (options, ...rest) {
  if (!proxy || !options?.host || options.socket || direct.split(",").includes(options.host)) {
    return connect(options, ...rest);
  }
  const readable = new PassThrough();
  const writable = new PassThrough();
  const secure = connect({ ...options, socket: Duplex.from({ readable, writable }) }, ...rest);
  const request = http.request(proxy, { method: "CONNECT", path: `${options.host}:${options.port}`, agent: false });
  request.on("error", (error) => secure.destroy(error));
  request.on("connect", (response, tunnel) => {
    secure.on("close", () => tunnel.destroy());
    tunnel.on("error", (error) => secure.destroy(error));
    if (response.statusCode !== 200) return secure.destroy(new Error(response.statusMessage));
    // An idle connection must not keep the process alive.
    secure.ref = () => (tunnel.ref(), secure);
    secure.unref = () => (tunnel.unref(), secure);
    writable.pipe(tunnel).pipe(readable);
  });
  request.end();
  return secure;
};
