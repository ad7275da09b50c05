<%include file="/common/team.cl"/>

INLINE number team_sum(Team team, number sum)
{
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, number, sum, other);
        sum += other;
    }
    return sum;
}
