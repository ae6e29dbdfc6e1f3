"""Reads the counts of samples from each place that states them, and checks that they agree."""

import re
from typing import NamedTuple

from .profile import Profile, Stacks


class Account(NamedTuple):
    taken: int
    written: int
    lost: int
    throttles: int
    mapping_records_lost: int
    skipped: int = 0


def numbers(pattern, text):
    """Returns the numbers in the pattern's groups, or zeros if the pattern does not match."""
    found = re.search(pattern, text)
    return [*map(int, found.groups())] if found else [0] * re.compile(pattern).groups


def profile_account(profile):
    comments = "\n".join(profile.comments)
    account = Account(
        *numbers(r"samples: (\d+) taken, (\d+) written, (\d+) lost \(ring-full\)", comments),
        *numbers(r"kernel: (\d+) throttles, (\d+) mapping records lost", comments),
        *numbers(r"(\d+) lost \(skipped\)", comments))
    assert account.taken == account.written + account.lost + account.skipped, comments
    assert account.written == profile.stacks.samples, comments
    return account


def recording_account(recording):
    """Returns the account of a `record` run, and checks that its summary and profile agree."""
    account, summary = profile_account(recording.profile), recording.stderr
    assert numbers(r"(\d+) samples in .* (\d+) lost", summary) == [
        account.written, account.lost + account.skipped]
    assert numbers(r"lost: (\d+) samples that the kernel skipped", summary) == [account.skipped]
    assert numbers(r"lost: (\d+) samples, because the ring was full", summary) == [account.lost]
    assert numbers(r"throttled sampling (\d+) times", summary) == [account.throttles]
    assert numbers(r"lost: (\d+) mapping records", summary) == [account.mapping_records_lost]
    return account


class Store:
    """The profiles that a daemon has written. The checks of stacks accept it as a Recording."""

    def __init__(self, folder):
        self.profiles = [Profile(file) for file in sorted(folder.glob("*.pb.gz"))]
        self.stacks = Stacks(stack for profile in self.profiles for stack in profile.stacks)
        self.working = self.stacks.labelled(thread="working")

    def account(self, log):
        """Returns the account of a stopped daemon, and checks that its log and profiles agree."""
        account = Account(*map(sum, zip(*map(profile_account, self.profiles))))
        assert numbers(r"stopped: (\d+) samples taken, (\d+) written, (\d+) lost", log) == [
            account.taken, account.written, account.lost + account.skipped], log
        return account


def metrics_account(metrics):
    """Returns the account in the metrics, where unwritten samples count only as taken."""
    return Account(*(int(metrics[name]) for name in [
        "samples_total", "samples_written_total", 'samples_lost_total{reason="ring-full"}',
        "throttles_total", "mapping_records_lost_total"]),
        int(metrics.get('samples_lost_total{reason="skipped"}', 0)))
