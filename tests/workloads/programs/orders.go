// orders SIZE: everyday Go work in many goroutines, for about SIZE seconds of CPU.
package main

import (
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"sort"
	"strconv"
	"time"
)

type order struct {
	Customer string
	Prices   []float64
	Placed   time.Time
}

var address = regexp.MustCompile(`(\w+)@\w+\.org`)

func round(done chan<- int) {
	orders := make([]order, 300)
	for i := range orders {
		orders[i] = order{fmt.Sprintf("user%d@example.org", i*7919%500),
			[]float64{float64(i*31%997) / 100, 2, 3}, time.Now()}
	}
	text, _ := json.Marshal(orders)
	json.Unmarshal(text, &orders)
	sort.Slice(orders, func(a, b int) bool { return orders[a].Prices[0] < orders[b].Prices[0] })
	packer, _ := flate.NewWriter(io.Discard, 1)
	packer.Write(text)
	packer.Close()
	done <- len(address.FindAll(text, -1))
}

func main() {
	const atOnce = 10
	size, _ := strconv.Atoi(os.Args[1])
	done := make(chan int)
	for batch := 0; batch < 25*size; batch++ {
		for i := 0; i < atOnce; i++ {
			go round(done)
		}
		for i := 0; i < atOnce; i++ {
			<-done
		}
	}
}
