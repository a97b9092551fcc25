package connect_test

import (
	"cmp"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

// eclipse runs lines through testdata/sparkplug.js.
func eclipse(t *testing.T, input ...string) []string {
	cache, err := os.UserCacheDir()
	must(t, err)
	modules := filepath.Join(cmp.Or(os.Getenv("TOCSIN_CLIENTS"), filepath.Join(cache, "tocsin", "clients")), "sparkplug", "node_modules")
	if _, err := os.Stat(filepath.Join(modules, "sparkplug-payload")); err != nil {
		need.Missing(t, "npm's sparkplug-payload, which tests/connect/install installs")
	}
	return lines(run(t, strings.Join(input, "\n"), "env", "NODE_PATH="+modules, need.Tool(t, "node"), "testdata/sparkplug.js"))
}

func TestSparkplug(t *testing.T) {
	t.Parallel()
	const at = `{"timestamp": 1717228800000, `
	bdSeq := func(n string) string { return `{"name": "bdSeq", "type": "UInt64", "value": ` + n + `}` }
	const (
		nodeBirth = iota
		deviceBirth
		data
		laterData
		unknownAlias
		firstDeath
		secondBirth
		secondDeviceBirth
		secondData
		deviceDeath
	)
	payloads := eclipse(t,
		at+`"seq": 0, "metrics": [`+bdSeq("0")+`, {"name": "Node Control/Rebirth", "type": "Boolean", "value": false}, {"name": "firmware", "type": "String", "value": "1.2"}]}`,
		at+`"seq": 1, "metrics": [{"name": "temp", "alias": 1, "type": "Float", "value": 21.3}, {"name": "trim", "alias": 2, "type": "Int16", "value": -5}, `+
			`{"name": "open", "alias": 3, "type": "Boolean", "value": true}, {"name": "count", "type": "Int64", "value": -9000000000}, `+
			`{"name": "large", "type": "UInt32", "value": 4000000000}, {"name": "probe", "type": "Double", "value": null}, `+
			`{"name": "motor", "type": "Template", "value": {"isDefinition": false, "templateRef": "Motor", "metrics": [{"name": "rpm", "type": "Double", "value": 1450.5}]}}]}`,
		at+`"seq": 2, "metrics": [{"alias": 1, "type": "Float", "value": 22.5, "timestamp": 1717228801500, "isHistorical": true, `+
			`"properties": {"engUnit": {"type": "String", "value": "C"}, "Quality": {"type": "Int32", "value": 500}}}]}`,
		at+`"seq": 7, "metrics": [{"alias": 2, "type": "Int16", "value": -6}]}`,
		at+`"seq": 8, "metrics": [{"alias": 9, "type": "Int16", "value": 1}, {"alias": 3, "type": "Boolean", "value": false}]}`,
		at+`"metrics": [`+bdSeq("0")+`]}`,
		at+`"seq": 0, "metrics": [`+bdSeq("1")+`]}`,
		at+`"seq": 1, "metrics": [{"name": "speed", "alias": 1, "type": "Double", "value": 3}]}`,
		at+`"seq": 2, "metrics": [{"alias": 1, "type": "Double", "value": 4}]}`,
		at+`"seq": 3}`)

	broker := startMQTT(t)
	listener, err := child.Start(exec.Command(need.Tool(t, "mosquitto_sub"), broker.args("spBv1.0/+/NCMD/#", "-t", "spBv1.0/STATE/#", "-F", "%t %x")...), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(listener.Kill)
	must(t, broker.AwaitSubscriber("spBv1.0/STATE/#"))
	// heard waits for the nth payload on a topic.
	heard := func(topic string, n int) (payload string) {
		t.Helper()
		must(t, listener.Await(server.Patience, func() bool {
			all := regexp.MustCompile(topic+` (\w+)\n`).FindAllStringSubmatch(listener.Output(), -1)
			if len(all) >= n {
				payload = all[n-1][1]
			}
			return payload != ""
		}))
		return payload
	}
	binary := func(payload string) string {
		b, err := hex.DecodeString(payload)
		must(t, err)
		return string(b)
	}
	send := func(topic string, which int, more ...string) {
		run(t, binary(payloads[which]), "mosquitto_pub", broker.args("spBv1.0/plant/"+topic, append(more, "-s")...)...)
	}

	s, c := start(t)
	c.Exec(manualStatements(t, "Sparkplug B", broker))
	online := binary(heard("STATE/tocsin", 1))
	if !regexp.MustCompile(`^{"online":true,"timestamp":\d{13}}$`).MatchString(online) {
		t.Errorf("the host's birth is %s", online)
	}
	send("NBIRTH/edge", nodeBirth)
	send("DBIRTH/edge/oven", deviceBirth)
	send("DDATA/edge/oven", data, "-q", "0")
	const born, good = "|2024-06-01 08:00:00+00|", "|NULL|192|f"
	c.Await("SELECT * FROM plant", "plant|edge|NULL|online"+born+"1"+good, "plant|edge|NULL|firmware"+born+"NULL|1.2|192|f",
		"plant|edge|oven|online"+born+"1"+good, "plant|edge|oven|temp"+born+"21.3"+good, "plant|edge|oven|trim"+born+"-5"+good,
		"plant|edge|oven|open"+born+"1"+good, "plant|edge|oven|count"+born+"-9000000000"+good, "plant|edge|oven|large"+born+"4000000000"+good,
		"plant|edge|oven|probe"+born+"NULL"+good, "plant|edge|oven|motor/rpm"+born+"1450.5"+good, "plant|edge|oven|temp|2024-06-01 08:00:01.5+00|22.5|NULL|500|t")
	if strings.Contains(listener.Output(), "NCMD") {
		t.Error("a rebirth was asked for without cause")
	}

	// The server restarts: its will is published, it asks for a rebirth, and meanwhile it knows the aliases.
	c = s.Crash(t, 0)
	if offline := binary(heard("STATE/tocsin", 2)); offline != strings.Replace(online, "true", "false", 1) {
		t.Errorf("the host's death is %s, after %s", offline, online)
	}
	if command := eclipse(t, heard("plant/NCMD/edge", 1)); command[0] != "Node Control/Rebirth Boolean true" {
		t.Errorf("the command is %s", command)
	}
	send("DDATA/edge/oven", laterData)
	send("DDATA/edge/oven", unknownAlias)
	const since = "SELECT device, tag, value, ts > now() - interval '1 hour' FROM plant WHERE _offset >= "
	c.Await(since+"11", "oven|trim|-6|f", "oven|open|0|f")
	c.Expect("SELECT payload, reason FROM tocsin.rejected", `\x`+payloads[unknownAlias]+"|no birth has told the name of alias 9 (topic spBv1.0/plant/DDATA/edge/oven)")
	c.Expect(`SELECT tag, value FROM tocsin.try_source('edge', '\x`+payloads[laterData]+"', 'spBv1.0/plant/DDATA/edge/oven')", "trim|-6")

	// The node restarts with other aliases, and the will of its first connection comes once more.
	send("NDEATH/edge", firstDeath)
	send("NBIRTH/edge", secondBirth)
	send("DBIRTH/edge/oven", secondDeviceBirth)
	send("NDEATH/edge", firstDeath)
	send("DDATA/edge/oven", secondData)
	send("DDEATH/edge/oven", deviceDeath)
	c.Await(since+"13", "NULL|online|0|t", "oven|online|0|t", "NULL|online|1|f", "oven|online|1|f", "oven|speed|3|f", "oven|speed|4|f", "oven|online|0|t")
	c.Expect("SELECT count(*) > 0 FROM outages WHERE node = 'edge' AND device = 'oven'", "t")

	send("DDATA/stranger/pump", secondData)
	heard("plant/NCMD/stranger", 1)
	c.Exec("DROP SOURCE edge")
	await(t, func() []string {
		return []string{run(t, "", "mosquitto_sub", broker.args("spBv1.0/STATE/tocsin", "-C", "1")...)[:len(`{"online":false`)]}
	}, `{"online":false`)
}
