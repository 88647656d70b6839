// The peer in lagtop's benchmark: franz-go's kadm.Lag, which `rpk group describe` is built on.
//
// Usage: kadm BOOTSTRAP CALLS [GROUP...]. Each call prints its groups, their total lag and its microseconds.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Args[1], ",")...))))
	for calls := must(strconv.Atoi(os.Args[2])); calls > 0; calls-- {
		began := time.Now()
		described := must(admin.Lag(context.Background(), os.Args[3:]...))
		sum := int64(0)
		described.Each(func(group kadm.DescribedGroupLag) { sum += group.Lag.Total() })
		fmt.Println(len(described), sum, time.Since(began).Microseconds())
	}
}
