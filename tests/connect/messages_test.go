package connect_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"tocsin/tests/server"
)

// manualStatements returns those of a section of docs/messages.md, for a broker.
func manualStatements(t *testing.T, heading string, broker mqttBroker) (statements string) {
	page, err := os.ReadFile("../../docs/messages.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```syntax\n(.*?)```").FindAllStringSubmatch(section, -1) {
		statements += strings.ReplaceAll(block[1], "broker:1883", broker.Addr())
	}
	return statements
}

func TestMessagesAsDevicesSendThem(t *testing.T) {
	t.Parallel()
	broker := startMQTT(t)
	_, c := start(t)
	statements := manualStatements(t, "Statements for common devices", broker)
	c.Exec(statements)
	named := strings.NewReplacer("{device#}", "+/#", "{device}", "+", "{room}", "+", "{quantity}", "+", "{meter}", "+")
	for _, topic := range regexp.MustCompile(`topic = '(.*?)'`).FindAllStringSubmatch(statements, -1) {
		must(t, broker.AwaitSubscriber(named.Replace(topic[1])))
	}
	const metric = `{"name":"mem","tags":{"host":"edge%d"},"fields":{"used_percent":93.5},"timestamp":1717228800}`
	messages := [][2]string{
		{"zigbee2mqtt/cellar", `{"temperature":11.5,"humidity":71,"battery":90}`},
		{"zigbee2mqtt/cellar/availability", `{"state":"online"}` + "\nonline"},
		{"zigbee2mqtt/barn/north", `{"temperature":4.25,"humidity":83,"battery":64}`},
		{"tele/freezer/SENSOR", `{"Time":"2024-06-01T10:00:00","ENERGY":{"Total":41.25,"Power":86,"Voltage":231}}`},
		{"shellies/pump/relay/0/power", "412.5"},
		{"shellies/pump/relay/0", "on"},
		{"heater/events/rpc", `{"src":"heater","method":"NotifyStatus","params":{"ts":1717228800.25,"switch:0":{"id":0,"apower":1480.5}}}`},
		{"heater/status/switch:0", `{"id":0,"output":true,"apower":1480.5,"voltage":229.5,"temperature":{"tC":48.5,"tF":119.3}}`},
		{"v3/farm@ttn/devices/soil-3/up", `{"end_device_ids":{"device_id":"soil-3"},"received_at":"2024-06-01T08:00:00.123456789Z",` +
			`"uplink_message":{"decoded_payload":{"moisture":31.5},"rx_metadata":[{"rssi":-97}]}}`},
		{"iotgateway", `{"timestamp":1717228801000,"values":[{"id":"Line1.Oven.Temp","v":182.5,"q":true,"t":1717228800000},` +
			`{"id":"Line1.Oven.Fan","v":1450,"q":false,"t":1717228800500}]}`},
		{"telegraf/edge1/mem", fmt.Sprintf(metric, 1)},
		{"batches/edge", fmt.Sprintf(`{"metrics":[`+metric+","+metric+"]}", 2, 3)},
		{"house/hall/temperature", "19.5"},
		{"rtl_433/events", `{"time":"1717228800","id":52,"temperature_C":17.5}`},
		{"water/main/json", `{"value":"20N.5","rate":"0.002","error":"digit unread","timestamp":"2024-06-01T10:10:00+0200"}` + "\n" +
			`{"value":"206.5","rate":"","error":"no rate","timestamp":"2024-06-01T10:15:00+0200"}`},
		{"node/attic/state", `{"temperature":nan,"battery":9}` + "\n" + `{"temperature":NaN,"battery":8}`},
		// The unit is named only for a time within ten years of now.
		{"plant/kiln", fmt.Sprintf(`{"ts":%d,"temp":640}`, time.Now().Unix())},
	}
	for _, m := range messages {
		broker.publish(m[0], m[1]+"\n")
	}
	c.Await("SELECT sum(messages), sum(rejected), sum(errors), count(*) = count(last_message_at) FROM tocsin.jobs", fmt.Sprint(len(messages)+3, "|3|0|t"))
	const recent, day = "ts > now() - interval '1 hour'", "2024-06-01 "
	for query, want := range map[string][]string{
		"device, " + recent + ", temperature, humidity FROM climate": {"cellar|t|11.5|71", "barn/north|t|4.25|83"},
		"* FROM plugs": {"freezer|" + day + "08:00:00+00|86|231"},
		"device, " + recent + ", power FROM loads":                  {"pump|t|412.5"},
		"device, " + recent + ", state FROM relays":                 {"pump|t|t"},
		"* FROM switch_events":                                      {"heater|" + day + "08:00:00.25+00|1480.5"},
		"device, " + recent + ", apower, temperature FROM switches": {"heater|t|1480.5|48.5"},
		"* FROM soil":                 {"soil-3|" + day + "08:00:00.123457+00|31.5|-97"},
		"* FROM items":                {"Line1.Oven.Temp|" + day + "08:00:00+00|182.5|t", "Line1.Oven.Fan|" + day + "08:00:00.5+00|1450|f"},
		"* FROM memory ORDER BY host": {"edge1|" + day + "08:00:00+00|93.5", "edge2|" + day + "08:00:00+00|93.5", "edge3|" + day + "08:00:00+00|93.5"},
		"room, quantity, " + recent + ", value FROM house": {"hall|temperature|t|19.5"},
		"* FROM radio":  {"52|" + day + "08:00:00+00|17.5"},
		"* FROM meters": {"water|" + day + "08:10:00+00|NULL|0.002|digit unread", "water|" + day + "08:15:00+00|206.5|NULL|no rate"},
		"device, " + recent + ", temperature, battery FROM nodes": {"attic|t|NULL|9", "attic|t|NULL|8"},
		"count(*) FROM kilns": {"0"},
		"source, reason LIKE '%epoch = ''s''%', reason LIKE 'column \"value\"%20N.5%NULL (topic water/main/json)' FROM tocsin.rejected ORDER BY 1, 3": {
			"camera|f|f", "camera|f|t", "kiln|t|f",
		},
	} {
		c.Expect("SELECT "+query, want...)
	}
}

func TestMappingIsAdvisedTriedAndReplaced(t *testing.T) {
	t.Parallel()
	broker := startMQTT(t)
	s, c := start(t)
	const message = `{"ts": "2024-01-01", "data": {"temperature": 20}}`
	with := fmt.Sprintf(" WITH (url = 'tcp://%s', topic = 'plant/{deviceid}', on_error = 'null')", broker.Addr())
	c.Exec(sensorSQL + "CREATE SOURCE s INTO sensor FROM MQTT" + with)
	must(t, broker.AwaitSubscriber("plant/+"))
	broker.publish("plant/1", message+"\n")
	const advised = "COLUMNS (temperature = '$.data.temperature')"
	c.Await("SELECT status, errors, messages, substring(last_error FROM 'COLUMNS.*') FROM tocsin.jobs", "running|1|1|"+advised)

	c.Exec("CREATE OR REPLACE SOURCE s INTO sensor FROM MQTT " + advised + " WHERE deviceid <> 9" + with)
	c.Expect("SELECT definition FROM tocsin.jobs", "CREATE SOURCE s INTO sensor FROM MQTT "+advised+" WHERE deviceid <> 9"+with)
	c.Expect("SELECT * FROM tocsin.try_source('s', '"+message+"', 'plant/5')", "5|2024-01-01 00:00:00|20")
	c.Expect("SELECT count(*) FROM tocsin.try_source('s', '"+message+"', 'plant/9')", "0")
	for arguments, code := range map[string]string{
		"'s', '{', 'plant/5'": "22P02", "'s', '{}'": "22023", "'s', '{}', 'other/5'": "22023", "'t', '{}'": "42704", "'s'": "42883", "'DROP SOURCE s', '{}'": "22023",
		"$$CREATE SOURCE t INTO sensor FROM HTTP ROWS 'a'$$, '{}'":                      "42601",
		"$$CREATE SOURCE t INTO sensor FROM HTTP WHERE avg(temperature) > 1$$, '{}'":    "42803",
		"$$CREATE SOURCE t INTO sensor FROM HTTP WITH (format = 'sparkplug')$$, '{}'":   "42P17",
		"$$CREATE SOURCE t INTO sensor FROM HTTP WITH (time_zone = 'Mars/Hills')$$, ''": "42P17",
	} {
		if e := c.Refused("SELECT * FROM tocsin.try_source(" + arguments + ")"); e.Code != code || e.Hint == "" {
			t.Errorf("%s gives %v, not %s with a hint", arguments, e, code)
		}
	}
	s.Kill()
	broker.publish("plant/2", message+"\n"+strings.Repeat(`{"ts": "2024-01-01", "data": {"temperature": "unavailable"}}`+"\n", 100))
	must(t, s.Restart())
	c = s.Connect(t)
	c.Await("SELECT messages, rejected, errors FROM tocsin.jobs", "101|100|0")
	c.Expect("SELECT deviceid, count(*), max(temperature) FROM sensor GROUP BY 1 ORDER BY 1", "1|1|NULL", "2|101|20")
	c.Expect("SELECT count(*) BETWEEN 10 AND 30 FROM tocsin.rejected", "t")
}

func TestSourceHeedsItsTable(t *testing.T) {
	t.Parallel()
	broker := startKafka(t)
	topic := broker.newTopic(1)
	broker.produce(topic, 0, "1;2024-01-01\n2;2024-01-01\n3;2024-01-01\n")
	_, c := start(t)
	c.Exec(`CREATE TABLE sensor (gone timestamp, n serial, deviceid int CHECK (deviceid <> 2), ts timestamp(0)); ALTER TABLE sensor DROP COLUMN gone`)
	c.Exec("CREATE SOURCE s INTO sensor FROM KAFKA COLUMNS (deviceid = '$[0]', ts = '$[1]') WITH (format = 'csv', delimiter = ';', " + broker.with(topic) + ")")
	c.Await("SELECT n, deviceid FROM sensor", "1|1", "3|3")
	c.Expect("SELECT payload, reason LIKE '%check constraint%' FROM tocsin.rejected", "2;2024-01-01|t")
	if e := c.Refused("ALTER TABLE sensor DROP COLUMN deviceid"); e.Code != "2BP01" {
		t.Errorf("dropping a mapped column gives %v", e)
	}
	c.Expect("SELECT * FROM tocsin.try_source('s', '4;2024-01-01')", "0|4|2024-01-01 00:00:00")
}

// health waits for the only job's status, its errors, and whether the last of them has a text.
func health(c *server.Conn, text, want string) {
	c.Await("SELECT status, errors, coalesce(last_error, '') LIKE '%"+text+"%' FROM tocsin.jobs", want)
}
