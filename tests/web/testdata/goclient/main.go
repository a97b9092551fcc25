// Command goclient writes points with InfluxDB's own Go client. It is a module by itself, so that
// tocsin does not depend on that client. Its arguments are a URL and a token.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	influxdb2 "github.com/influxdata/influxdb-client-go/v2"
)

func main() {
	ctx := context.Background()
	client := influxdb2.NewClientWithOptions(os.Args[1], os.Args[2], influxdb2.DefaultOptions().SetUseGZip(true).SetPrecision(time.Millisecond))
	defer client.Close()
	up, err := client.Ping(ctx)
	must(err)
	health, err := client.Health(ctx)
	must(err)
	fmt.Println(up, health.Status)

	start := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	tags := map[string]string{"id": "oven 1,a=b"}
	blocking := client.WriteAPIBlocking("org", "bucket")
	must(blocking.WritePoint(ctx, influxdb2.NewPoint("oven", tags,
		map[string]any{"celsius": 20.5, "cycles": 7, "total": uint64(1 << 63), "open": true, "note": `say "hi" \`}, start)))
	fmt.Println(blocking.WriteRecord(ctx, `oven celsius="hot"`))

	batching := client.WriteAPI("org", "bucket")
	for i := range 3 {
		batching.WritePoint(influxdb2.NewPoint("oven", tags, map[string]any{"celsius": 100 * float64(i+1)}, start.Add(time.Duration(i+1)*time.Millisecond)))
	}
	batching.Flush()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
