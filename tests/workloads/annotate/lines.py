def crunch(rounds):
    total = 0
    for i in range(rounds):
        total += sum(range(200))  # the hot line
    return total


crunch(80_000)
