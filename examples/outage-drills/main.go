// Command outage-drills pushes three bad changes at 20 nodes under HTTP load on loopback, and then
// 100 good ones. It exits 1 unless each bad change stops at the first stage and undoes itself, and
// each good one goes through.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"
)

func main() {
	good := flag.Int("good", 100, "how many good changes to roll out")
	flag.Parse()
	if err := run(*good); err != nil {
		log.Fatal(err)
	}
}

func run(good int) error {
	dir, err := os.MkdirTemp("", "outage-drills")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	f, err := startFleet(ctx, dir)
	if err != nil {
		return err
	}
	defer f.close()
	for _, d := range drills(good) {
		fmt.Println(d.name)
		if err := d.run(ctx, f, os.Stdout); err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
	}
	return nil
}
