# What the zero-shot resolver knows: English words by their role, and a weight for each cue.
# Entries are matched as whole words in lower case, without articles, the longest first.
format: 1

vocabulary:
  # Where the thing is, or how large.
  places:
    left: left, leftmost, lefthand, left hand side, left hand corner
    right: right, rightmost, righthand, right hand side, right hand corner
    top: top, topmost, upper, uppermost, highest, higher, up top, on top, above, up high
    bottom: bottom, bottommost, lower, lowest, lowermost, below, underneath, down low
    middle: middle, center, centre, central, mid, centered, in between
    near: >-
      front, frontmost, foreground, forefront, closest, nearest, closer, nearer, close, near,
      up front, close up, closeup, infront
    far: >-
      back, background, backmost, rear, behind, distance, distant, far away, far, furthest,
      farthest, further, farther, furthest away, farthest away, further away, farther away
    large: big, bigger, biggest, large, larger, largest, huge, giant, tall, taller, tallest, main
    small: small, smaller, smallest, little, littlest, tiny, shorter, shortest
    edge: partial, partially, partly, cut off, cutoff, barely, cropped

  # Before a place these only stress it: "far left" is not far away.
  stress: far, furthest, farthest, further, farther, near, nearest, closest, close, closer

  ordinals:
    1: first, 1st
    2: second, 2nd
    3: third, 3rd
    4: fourth, 4th
    5: fifth, 5th
    6: sixth, 6th
    7: seventh, 7th
    8: eighth, 8th
    9: ninth, 9th
    10: tenth, 10th

  # What leads to another thing.
  relations:
    left_of: left of, left side of, left from, left to
    right_of: right of, right side of, right from
    above: above, over, on top of, atop
    below: below, under, underneath, beneath
    behind: behind, in back of, beyond, right behind
    in_front_of: in front of, infront of, right in front of
    beside: >-
      next to, beside, besides, near, near to, by, close to, closest to, closer to, nearest,
      nearest to, alongside, adjacent to, against, between, touching, right next to, right by
    with: >-
      with, w, in, on, at, inside, wearing, wears, dressed in, holding, holds, carrying, carries,
      has, have, having, riding, rides
    without: without, no, not

  # What only names the picture or its viewer. It is dropped before anything else is matched.
  frame: >-
    of picture, of pic, of image, of photo, of photograph, of screen, of frame, of scene, of camera,
    of us, in picture, in pic, in image, in photo, in frame, to us, to camera, to cam, to you,
    to viewer, back to us, back to camera, from us, from camera, from viewer, picture of, photo of, image of

  articles: a, an, the, this, these, those, some, another, other
  owners: his, her, its, their, s, mans, womans, persons, boys, girls, guys, kids, your, my

  pronouns: it, him, them, itself, himself, herself

  # Words that say nothing of the thing, and end a name.
  fillers: >-
    side, corner, most, very, extreme, all way, area, edge, end, row, one, ones, thing, just, only,
    click, find, show me, where, please, pick, select, locate, there, here, that, thats, which,
    who, whose, what, is, are, was, be, being, to, from, for, towards, toward, into, onto, through,
    around, across, along, while, as, but, up, down, out, off, away, you, we, i, he, she, they, us,
    can, see, seen, located, directly, immediately, slightly, almost, lol, sorry, ok, okay

  # Words that end a name, besides those in -ing and -ed. They stay in the description.
  verbs: >-
    sits, stands, lies, lays, looks, walks, runs, plays, eats, waits, hangs, rests, poses, jumps,
    sat, held, worn, ridden, made, kept, hidden, says, reads, goes, flies, cut, tied, used, visible
  not_verbs: >-
    building, ceiling, clothing, painting, drawing, earring, string, swing, spring,
    frosting, icing, railing, awning, dining, parking, living, wedding, dumpling, pudding, duckling,
    topping, something, evening, stuffing, bedding, sling, bearing, housing, packaging, lightning,
    striped, colored, coloured, haired, sleeved, flatbed, moped, seaweed

  # A portion gives way to the noun after "of": a slice of pizza is pizza.
  portions: >-
    piece, pieces, part, portion, section, slice, slices, half, bunch, group, pile, stack, pair,
    couple, chunk, chunks, bit, set, lot, crowd, herd, reflection, kind, type, view, shot, back, front,
    rear, top, bottom

  colours: >-
    white, black, red, blue, green, yellow, orange, pink, purple, brown, gray, grey, tan, beige,
    silver, gold, teal, maroon, navy, khaki, dark, light, bright, striped, stripes, plaid
  people: >-
    person, man, woman, guy, girl, boy, lady, kid, child, dude, gentleman, player, men, women,
    people, someone, catcher, umpire, batter, skier, chef, toddler, male, female, gal, adult
  garments: >-
    shirt, tshirt, jacket, coat, sweater, hoodie, sweatshirt, jersey, dress, suit, vest, blouse,
    tank top, tanktop, pants, shorts, jeans, skirt, uniform, outfit, apron, hair
  # "left" before one of these is the owner's left.
  limbs: arm, hand, leg, foot, knee, elbow, shoulder, ear, eye, wrist, paw, wing

  poses: raised, up, out, extended, outstretched, lifted, bent, forward, waving, pointing, in air

  # A word one slip away from one of these is read as it, unless it is among the lookalikes.
  spellings: >-
    left, right, bottom, middle, center, front, second, third, behind, closest, background,
    foreground, corner, between, leftmost, rightmost, person, woman, shirt, yellow, giraffe,
    broccoli, elephant, umbrella, motorcycle, sandwich, laptop, monitor, zebra, banana, keyboard
  lookalikes: >-
    bandana, closet, coroner, font, frost, lent, lest, let, lift, loft, persona, shift, shire, short
  shorthand: {blk: black, blck: black, wht: white, frt: front, rt: right, lft: left, broc: broccoli}

weights:
  likeness: {text: 0.52, description: 0.21, name: 0.75, noun: 0.13}
  objectness: {anything: -0.07, not_a_person: 0.26}
  people: {person: 0.56, person_noun: 0.46, person_description: -0.17, person_size: 0.17}
  prominence: {size: 1.44, area: -5.19, speck: 4.62}
  captions: {caption_size: -1.15, caption_area: 4.77, caption_speck: -4.98, caption_text: 0.36, caption_anything: 0.07}
  wholeness: {copy: 0.11, part: 0.24, group: -0.58, agreement: 0.63, instance: 0.06}
  sides: {side: 8.59, side_rank: -0.71, side_wrong_half: 1.39, side_size: 0.04, height: 3.62, height_rank: -1.37,
    height_wrong_half: 0.99, height_size: -0.39}
  middle: {middle: 2.11, middle_rank: -1.24, middle_flanked: 2.19, middle_lopsided: 0.44}
  ordinals: {ordinal: 2.0}
  depth: {near: 2.45, near_rank: -1.59, near_size: -0.63, far: 2.05, far_rank: -0.19, far_size: -0.94}
  size: {large_rank: -2.0, small_rank: -2.0}
  edge: {edge: 1.14, edge_rank: -1.69}
  garments: {wears: 0.42, wears_likeness: 0.38, wears_noun: -0.41, wears_near: 1.74, wears_touching: -0.63,
    wears_owner: 0.19, wears_contrast: 1.05}
  company: {with: -0.27, with_likeness: -0.43, with_noun: 0.37, with_near: 0.51, with_touching: 0.5,
    with_owner: 0.2, with_contrast: 0.35}
  relations: {beside: 0.94, is_the_landmark: -0.92, like_the_landmark: -0.04, across: 1.68, upright: 1.15,
    in_depth: 0.66}
presence: {slope: 0.99, midpoint: -3.48}
