// Package dump is the command that prints a server's definitions. The server spells them, so
// the package knows nothing of what they are.
package dump

import (
	"bytes"
	"context"
	"os"
	"time"

	"tocsin/cmd/tocsin/client"
)

// Command is tocsin dump.
type Command struct {
	client.Server
}

// Run writes the script to standard output.
func (c *Command) Run(ctx context.Context) error {
	conn, err := c.Connect(ctx, time.UTC)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	result := conn.ExecParams(ctx, "SHOW DEFINITIONS", nil, nil, nil, nil).Read()
	if result.Err != nil {
		return client.Explain(result.Err)
	}
	var lines [][]byte
	for _, row := range result.Rows {
		lines = append(lines, row[0])
	}
	_, err = os.Stdout.Write(append(bytes.Join(lines, []byte("\n\n")), '\n'))
	return err
}
