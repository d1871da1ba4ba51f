// Command tutti-vnid lends users Slingshot services on nodes where no scheduler does. It runs as root.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"tutti/internal/hw/vnid"
)

func main() {
	table := flag.String("table", "/etc/tutti/vnis", "the `file` that gives each user a VNI")
	tool := flag.String("cxi-service", "/usr/bin/cxi_service", "the site's cxi_service `program`")
	grace := flag.Duration("grace", 30*time.Second, "how long jobs have to come back after a restart")
	check := flag.Bool("check", false, "check the table and the program, and exit")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("tutti-vnid: ")
	broker, err := vnid.NewBroker(*tool, *table, *grace)
	if err == nil && !*check {
		err = serve(broker)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(broker *vnid.Broker) error {
	// A second daemon would sweep away the first one's services.
	if other, err := net.Dial("unix", vnid.Socket); err == nil {
		_ = other.Close()
		return errors.New("another tutti-vnid is running")
	}
	_ = os.Remove(vnid.Socket)
	listener, err := net.Listen("unix", vnid.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(vnid.Socket, 0o666); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	failed := make(chan error, 1)
	go func() {
		failed <- broker.Serve(listener)
		stop()
	}()
	broker.Reclaim(ctx)
	select {
	case err := <-failed:
		return err
	default:
		return nil
	}
}
