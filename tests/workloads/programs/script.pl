# script.pl SIZE: everyday Perl work, for about SIZE seconds of CPU.
use strict;
use warnings;

srand 1;
for (1 .. $ARGV[0] * 18) {
	my $text = join ' ', map { sprintf 'word%x', rand 5000 } 1 .. 40000;
	my %count;
	$count{$1}++ while $text =~ /\b(\w+)\b/g;
	my @ranked = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
	$text =~ s/word(\w)/\u$1/g;
}
