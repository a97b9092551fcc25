// Turns each line of JSON into a Sparkplug B payload in hexadecimal, and each line of
// hexadecimal into its metrics, with Eclipse's own library.
const codec = require("sparkplug-payload").get("spBv1.0");

for (const line of require("fs").readFileSync(0, "utf8").split("\n").filter(Boolean)) {
  if (line.startsWith("{")) {
    console.log(Buffer.from(codec.encodePayload(JSON.parse(line))).toString("hex"));
  } else {
    const { metrics } = codec.decodePayload(Buffer.from(line, "hex"));
    console.log(metrics.map((m) => `${m.name} ${m.type} ${m.value}`).join(", "));
  }
}
