// prices SECONDS: prices orders by rules, of which one kind is nearly always the same.
package main

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

type Rule interface{ Apply(cents uint64) uint64 }
type Tax interface{ Levy(cents uint64) uint64 }

// The compiler calls a method of a value through a wrapper of its own, unlike one of a pointer.
type Discount struct{ percent, floor uint64 }
type Coupon struct{ cents uint64 }
type Flat struct{ percent uint64 }
type Exempt struct{}

func (c Coupon) Apply(cents uint64) uint64 { return cents - min(cents, c.cents) }
func (f *Flat) Levy(cents uint64) uint64   { return cents * f.percent / (cents%7 + 100) }
func (*Exempt) Levy(uint64) uint64         { return 0 }

// This function and the next two are too large to be inlined without a profile.
func (d Discount) Apply(cents uint64) uint64 {
	cents -= cents * d.percent / (cents%2 + 100)
	cents -= cents * d.percent / (cents%3 + 200)
	cents -= cents * d.percent / (cents%4 + 300)
	cents -= cents * d.percent / (cents%5 + 400)
	cents -= cents * d.percent / (cents%6 + 500)
	cents -= cents * d.percent / (cents%7 + 600)
	cents -= cents * d.percent / (cents%8 + 700)
	return max(cents, d.floor)
}

func checksum(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>29) * 0x94d049bb133111eb
	x = (x ^ x>>28) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>26) * 0x94d049bb133111eb
	x = (x ^ x>>25) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>24) * 0x94d049bb133111eb
	x = (x ^ x>>23) * 0xbf58476d1ce4e5b9
	return x ^ x>>31
}

func rounded[T uint32 | uint64](x, step T) T {
	x = (x + step/2) / step * step
	x = (x + step/3) / step * step
	x = (x + step/4) / step * step
	x = (x + step/5) / step * step
	x = (x + step/6) / step * step
	x = (x + step/7) / step * step
	x = (x + step/8) / step * step
	x = (x + step/9) / step * step
	x = (x + step/10) / step * step
	return (x + step/11) / step * step
}

// This one is always inlined, so its call is found only through an inlined frame.
func seal(x uint64) uint64 {
	return checksum(x)
}

//go:noinline
func total(rules []Rule, taxes []Tax, sum uint64) uint64 {
	for i, rule := range rules {
		cents := rule.Apply(sum % 100000)
		cents += taxes[i].Levy(cents)
		cents = rounded(cents, uint64(i|5))
		sum = seal(sum + cents)
	}
	return sum
}

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	rules, taxes, sum := []Rule{Coupon{5}}, []Tax{&Exempt{}}, uint64(1)
	for i := uint64(0); i < 100000; i++ {
		rules, taxes = append(rules, Discount{i % 30, 10}), append(taxes, &Flat{i % 20})
	}
	for used().Seconds() < seconds {
		sum = total(rules, taxes, sum)
	}
	fmt.Println(sum)
}
