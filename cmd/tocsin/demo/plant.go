package demo

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	sensors     = 3
	hotSensor   = 2
	quietSensor = 3
	readEvery   = 250 * time.Millisecond

	// In each cycle, both faults last from faultsStart to faultsEnd.
	cycle       = 30 * time.Second
	faultsStart = time.Second
	faultsEnd   = 15 * time.Second
)

// reading returns what a sensor measures at some time after the start, unless it is quiet.
func reading(sensor int, elapsed time.Duration) (celsius float64, ok bool) {
	const normal, noise, risePerSecond, highest = 25, 1.5, 15, 60
	elapsed %= cycle
	faulty := faultsStart <= elapsed && elapsed < faultsEnd
	celsius = normal
	if faulty && sensor == hotSensor {
		celsius = min(normal+risePerSecond*(elapsed-faultsStart).Seconds(), highest)
	}
	return math.Round(100*(celsius+noise*rand.NormFloat64())) / 100, !faulty || sensor != quietSensor
}

// simulate sends readings until ctx ends.
func simulate(ctx context.Context, conn *pgx.Conn) error {
	ticker := time.NewTicker(readEvery)
	defer ticker.Stop()
	for start := time.Now(); ; {
		elapsed := time.Since(start)
		for sensor := 1; sensor <= sensors; sensor++ {
			if celsius, ok := reading(sensor, elapsed); ok {
				if _, err := conn.Exec(ctx, insert, sensor, celsius); err != nil {
					return err
				}
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}
